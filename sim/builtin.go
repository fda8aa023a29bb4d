package sim

import (
	"reflect"
	"runtime"
	"strings"
)

// builtIn reports whether the lock and workload are the project's own, which are known to keep no
// timer in a sync.Pool. Anyone else's code costs two garbage collections a run, to be sure.
func (s Scenario) builtIn() bool {
	here := reflect.TypeFor[Scenario]().PkgPath()
	definedIn := func(f reflect.Value, pkg string) bool {
		return !f.IsNil() && strings.HasPrefix(runtime.FuncForPC(f.Pointer()).Name(), here+pkg)
	}
	return definedIn(reflect.ValueOf(s.Lock.Open), "/locks.") && definedIn(reflect.ValueOf(s.Workload.Start), "/workloads.")
}
