package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A scenario is code, so it cannot be sent to a fresh process. That process runs the same test instead,
// and counts its calls of this package until it comes to the one that wants a run.

// jobVariable names the file that tells a fresh process which run to make.
const jobVariable = "LOCKSIM_ISOLATED_RUN"

// testCall is a test's call of Sweep, Explore, Rapid, Script, Play, Repeat or Shrink.
type testCall struct {
	t      *testing.T
	number int
	mark   string // tells its scenario from most others
}

type isolatedJob struct {
	Test     string
	Call     int
	Mark     string
	Folders  map[string]string // by test: where the answers to its earlier calls are
	Settings Settings
	Trial    Trial
	Vary     variation
}

// keptAnswer is what a call returned, or what came of a job.
type keptAnswer struct {
	Settings Settings
	Run      recording
	Error    string
}

func (a keptAnswer) err() error {
	if a.Error == "" {
		return nil
	}
	return errors.New(a.Error)
}

// tests has the calls so far of each test that is running.
var tests struct {
	sync.Mutex
	calls   map[*testing.T]int
	folders map[string]string
	served  bool // this is a fresh process, and has made its run
}

// Tests change the working folder and the environment, and will do so again in the fresh process.
var (
	firstFolder, _ = os.Getwd()
	firstEnviron   = os.Environ()
	jobFile        = os.Getenv(jobVariable)
)

var ownJob = sync.OnceValue(func() (job isolatedJob) {
	if err := readJSON(jobFile, &job); err != nil {
		panic(fmt.Errorf("%s: %w", jobVariable, err))
	}
	return job
})

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func writeJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (s Scenario) mark() string {
	return fmt.Sprintf("%+v in %s", s.Settings(), runtime.FuncForPC(reflect.ValueOf(s.Workload.Start).Pointer()).Name())
}

// enter numbers a call, and reports whether it is due. In a fresh process none is, and the one that it is there for ends the test.
func (s Scenario) enter(t *testing.T) (call testCall, due bool) {
	tests.Lock()
	if tests.calls == nil {
		tests.calls, tests.folders = map[*testing.T]int{}, map[string]string{}
	}
	tests.calls[t]++
	call, served := testCall{t, tests.calls[t], s.mark()}, tests.served
	tests.Unlock()
	if call.number == 1 {
		t.Cleanup(func() {
			tests.Lock()
			defer tests.Unlock()
			delete(tests.calls, t)
			delete(tests.folders, t.Name())
		})
	}
	if jobFile == "" {
		return call, true
	}
	if job := ownJob(); !served && job.Test == t.Name() && job.Call == call.number {
		if job.Mark != call.mark {
			t.Fatalf("this call had another scenario before. If the test walks a map, give each scenario a subtest:\n%s\n%s", job.Mark, call.mark)
		}
		run, err := job.Settings.Scenario(s.Lock, s.Workload).record(call, job.Trial, job.Vary)
		if err := writeJSON(jobFile+".answer", keptAnswer{Run: run, Error: errorText(err)}); err != nil {
			t.Error(err)
		}
		tests.Lock()
		tests.served, served = true, true
		tests.Unlock()
	}
	if served {
		t.SkipNow()
	}
	return call, false
}

// answer makes a call that returns something. Fresh processes need what an isolated one returned, to get past it without a run.
func (s Scenario) answer(t *testing.T, do func(testCall) (Scenario, Result, error)) (Scenario, Result, error) {
	t.Helper()
	call, due := s.enter(t)
	if !s.Isolated {
		return do(call)
	}
	name := fmt.Sprintf("call-%d.json", call.number)
	if due {
		answered, result, err := do(call)
		kept := keptAnswer{answered.Settings(), recording{Result: result}, errorText(err)}
		return answered, result, cmp.Or(err, writeJSON(filepath.Join(call.folder(), name), kept))
	}
	var kept keptAnswer
	if err := readJSON(filepath.Join(ownJob().Folders[t.Name()], name), &kept); err != nil {
		t.Fatalf("the test made a call here that it had not made before: %v", err)
	}
	answered := kept.Settings.Scenario(s.Lock, s.Workload)
	answered.MaxRequestsPerGrant, answered.MaxCall, answered.Isolated = s.MaxRequestsPerGrant, s.MaxCall, true
	return answered, kept.Run.Result, kept.err()
}

func (c testCall) folder() string {
	tests.Lock()
	defer tests.Unlock()
	if tests.folders[c.t.Name()] == "" {
		tests.folders[c.t.Name()] = c.t.TempDir()
	}
	return tests.folders[c.t.Name()]
}

// recordElsewhere is record, in a fresh process.
func (s Scenario) recordElsewhere(call testCall, trial Trial, v variation) (recording, error) {
	self, err := os.Executable()
	if err != nil {
		return s.blank(trial), err
	}
	if jobFile != "" || !testing.Testing() {
		return s.blank(trial), errors.New("an Isolated scenario needs a program that go test built")
	}
	path := filepath.Join(call.folder(), fmt.Sprintf("job-%d.json", call.number))
	defer os.Remove(path + ".answer")
	tests.Lock()
	err = writeJSON(path, isolatedJob{call.t.Name(), call.number, call.mark, tests.folders, s.Settings(), trial, v})
	tests.Unlock()
	if err != nil {
		return s.blank(trial), err
	}
	cmd := exec.Command(self, call.flags()...)
	cmd.Dir = firstFolder
	cmd.Env = append(slices.Clip(firstEnviron), jobVariable+"="+path, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	output, exit := cmd.CombinedOutput()
	var kept keptAnswer
	switch missing := readJSON(path+".answer", &kept); {
	case missing != nil && exit == nil:
		return s.blank(trial), fmt.Errorf("in a fresh process, %s did not come to this call again. An Isolated test must take the same way each time:\n%s", call.t.Name(), output)
	case missing != nil || bytes.Contains(output, []byte("WARNING: DATA RACE")):
		return s.blank(trial), fmt.Errorf("the isolated run failed (%w):\n%s", cmp.Or(exit, missing), output)
	}
	return kept.Run, kept.err()
}

// flags runs the test alone, with the flags that may decide its way.
func (c testCall) flags() []string {
	args := []string{"-test.run=" + runPattern(c.t)}
	if deadline, has := c.t.Deadline(); has {
		args = append(args, fmt.Sprint("-test.timeout=", max(time.Until(deadline), time.Second)))
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.gocoverdir" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	return append(args, flag.Args()...)
}
