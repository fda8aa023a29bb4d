package sim

import (
	"path"
	"reflect"
	"runtime"
	"strings"
)

// builtIn reports whether the lock and workload are the project's own, which are known to keep no
// timer in a sync.Pool. Anyone else's code costs two garbage collections a run, to be sure.
func (s Scenario) builtIn() bool {
	return definedIn(s.Lock.Open, "locks") && definedIn(s.Workload.Start, "workloads")
}

// definedIn reports whether a function is of a package beneath this one. It goes by the file,
// because a closure is named after whichever function its maker was inlined into.
func definedIn(function any, folder string) bool {
	f := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	if f == nil {
		return false
	}
	file, _ := f.FileLine(f.Entry())
	_, here, _, _ := runtime.Caller(0)
	return path.Dir(file) == path.Join(path.Dir(here), folder) && !strings.HasSuffix(file, "_test.go")
}
