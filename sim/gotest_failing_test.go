package sim_test

import (
	"context"
	"errors"
	"fmt"
	randv2 "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// failing has tests as users might write them. Each is run in a child process, since it fails.
var failing = map[string]func(t *testing.T){
	"it's broken": func(t *testing.T) { sim.Scenario{Lock: locks.Local(), Workload: workloads.Counter()}.Sweep(t, 10) },
	"limit":       func(t *testing.T) { paused().Sweep(t, 60) },
	"rapid":       func(t *testing.T) { sim.Scenario{Lock: locks.None(), Workload: workloads.Counter()}.Rapid(t) },
	"script":      func(t *testing.T) { sim.Scenario{Lock: locks.None(), Workload: workloads.Counter()}.Script(t) },
	"missed": func(t *testing.T) {
		handling(ping).Script(t, faults.Fault{Kind: faults.Pause, Length: time.Second}, faults.Fault{Kind: faults.Pause, Moment: faults.Renewed, Nth: 2})
	},
	"costly": func(t *testing.T) {
		s := twoCallers(flawedLock(floods), 2*time.Second, sim.Request{Name: "x"})
		s.MaxRequestsPerGrant = 100
		s.Script(t)
	},
	"slow": func(t *testing.T) {
		s := twoCallers(flawedLock(sound), 4*time.Second, sim.Request{Name: "x"})
		s.MaxCall = 2 * time.Second
		s.Script(t)
	},
	// One choice in twenty charges twice. With one more draw in front, the saved seed makes other choices.
	"rare": func(t *testing.T) {
		seeds, edited := 200, os.Getenv("LOCKSIM_TEST_EDITED") != ""
		if edited {
			seeds = 1
		}
		sim.Scenario{Clients: 1, Rounds: 1, Faults: []faults.Kind{}, Workload: sim.Workload{Start: func(run *sim.Run) {
			var wrong error
			run.Invariant(func() error { return wrong })
			run.Serve(func(p *sim.Process) sim.Handler {
				return func(t *sim.Thread) error {
					if edited {
						t.IntN(2)
					}
					if t.IntN(20) == 0 {
						wrong = errors.New("charged twice")
					}
					return ping(t, p, nil)
				}
			})
		}}}.Sweep(t, seeds)
	},
	"explore":       func(t *testing.T) { retriesOnce().Explore(t, 2) },
	"third-of-five": func(t *testing.T) { countsThirdTwice().Explore(t, 1) },
	"too-deep":      func(t *testing.T) { retriesOnce().Explore(t, 6) },
	"no-seeds":      func(t *testing.T) { handling(ping).Sweep(t, 0) },
	"no-work": func(t *testing.T) {
		handling(func(*sim.Thread, *sim.Process, *sim.Service) error { return errors.New("no") }).Sweep(t, 3)
	},
	"idle-script": func(t *testing.T) {
		handling(func(*sim.Thread, *sim.Process, *sim.Service) error { return errors.New("no") }).Script(t)
	},
	"late": func(t *testing.T) {
		handling(ping).Script(t, faults.Fault{Kind: faults.Pause, At: 50 * time.Minute, Length: time.Second})
	},
	"deadlock": func(t *testing.T) {
		names := []string{"a", "b"}
		holding(func(p *sim.Process) string { return names[p.Index()-1] }, func(t *sim.Thread, p *sim.Process, h *sim.Held) error {
			_ = t.Sleep(h.Context(), time.Second)
			other, err := t.Lock(h.Context(), sim.Request{Name: names[2-p.Index()]})
			if err != nil {
				return err
			}
			return other.Unlock()
		}).Sweep(t, 10)
	},
	"blocked-holder": func(t *testing.T) {
		holding(func(*sim.Process) string { return "a" }, func(t *sim.Thread, _ *sim.Process, _ *sim.Held) error {
			if t.Round() == 1 {
				<-t.Context().Done()
			}
			return nil
		}).Sweep(t, 10)
	},
	"exit-panic": func(t *testing.T) {
		handling(func(t *sim.Thread, p *sim.Process, db *sim.Service) error {
			p.OnExit(func() { panic("oops") })
			return ping(t, p, db)
		}).Sweep(t, 3)
	},
	"wraps-nil": func(t *testing.T) {
		s := handling(ping)
		start := s.Workload.Start
		s.Workload.Start = func(run *sim.Run) {
			start(run)
			var first, second error
			run.Invariant(func() error { return fmt.Errorf("charged twice: %w, %w", first, second) })
		}
		s.Script(t)
	},
	"no-contention": func(t *testing.T) {
		sim.Scenario{Lock: locks.None(), Workload: workloads.Counter(), Clients: 1, Faults: []faults.Kind{}}.Sweep(t, 3)
	},
	"no-fault": func(t *testing.T) {
		s := handling(ping)
		s.Faults = []faults.Kind{faults.Pause, faults.Evict}
		s.Sweep(t, 10)
	},
	"no-invariant": func(t *testing.T) {
		sim.Scenario{Workload: sim.Workload{Start: func(run *sim.Run) {
			run.Serve(func(*sim.Process) sim.Handler { return func(*sim.Thread) error { return nil } })
		}}}.Sweep(t, 3)
	},
	"no-context": func(t *testing.T) {
		handling(func(_ *sim.Thread, _ *sim.Process, db *sim.Service) error {
			return db.Call(context.Background(), "save", func() {})
		}).Sweep(t, 3)
	},
	"panic": func(t *testing.T) {
		handling(func(*sim.Thread, *sim.Process, *sim.Service) error { panic("oops") }).Rapid(t)
	},
	"random": func(t *testing.T) {
		handling(func(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
			return p.Redis().Set(t.Context(), "key", randv2.Int64(), 0).Err()
		}).Sweep(t, 3)
	},
	"random-and-wrong": func(t *testing.T) {
		s := handling(ping)
		start := s.Workload.Start
		s.Workload.Start = func(run *sim.Run) {
			start(run)
			run.Invariant(func() error { return fmt.Errorf("order %d was charged twice", randv2.Int64()) })
		}
		s.Sweep(t, 3)
	},
	"mutex": func(t *testing.T) {
		var mu sync.Mutex
		handling(func(t *sim.Thread, _ *sim.Process, _ *sim.Service) error {
			mu.Lock()
			defer mu.Unlock()
			return t.Sleep(t.Context(), time.Minute)
		}).Script(t)
	},
	"socket": func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Skip(err)
		}
		// This wakes the hung run, which must not disturb the next test.
		defer listener.Close()
		handling(func(*sim.Thread, *sim.Process, *sim.Service) error {
			conn, err := net.Dial("tcp", listener.Addr().String())
			if err == nil {
				defer conn.Close()
				_, err = conn.Read(make([]byte, 1))
			}
			return err
		}).Script(t)
	},
}

// holding has two clients run section, each under the lock that name gives it.
func holding(name func(*sim.Process) string, section func(*sim.Thread, *sim.Process, *sim.Held) error) sim.Scenario {
	s := handling(func(t *sim.Thread, p *sim.Process, _ *sim.Service) error {
		h, err := t.Lock(t.Context(), sim.Request{Name: name(p)})
		if err != nil {
			return err
		}
		return errors.Join(section(t, p, h), h.Unlock())
	})
	s.Lock, s.Faults = locks.Lockimpl(), []faults.Kind{}
	return s
}

// paused loses updates, with an excuse, until the environment fixes it.
func paused() sim.Scenario {
	return sim.Scenario{
		Lock: locks.Lockimpl(), Workload: workloads.Counter(), Faults: []faults.Kind{faults.Pause},
		Topology: sim.Single, Clients: 2, Rounds: 2, Fence: sim.Fence(os.Getenv("LOCKSIM_TEST_FENCE")),
	}
}

func TestAsAUser(t *testing.T) {
	if name := os.Getenv("LOCKSIM_TEST_USER"); name != "" {
		t.Run(name, failing[name])
	}
	t.Run("later", func(t *testing.T) { handling(ordinary).Sweep(t, 3) })
}

// asAUser runs one of the failing tests, and a sound one after it, with dir as their package's folder.
func asAUser(t *testing.T, dir, name string, env ...string) string {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(binary, "-test.run=^TestAsAUser$", "-test.v", "-rapid.shrinktime=1s")
	child.Dir, child.Env = dir, append(append(os.Environ(), env...), "LOCKSIM_TEST_USER="+name)
	output, _ := child.CombinedOutput()
	says(t, string(output), "--- PASS: TestAsAUser/later")
	return string(output)
}

func says(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Fatalf("no %q in:\n%s", pattern, output)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	const here, cure = `at \S+gotest_failing_test.go:\d+`, `Use it with: simrun go test -run '\^TestAsAUser`
	for name, patterns := range map[string][]string{
		"it's broken": {
			"exclusion is broken", `clients 2, threads 1, rounds 1, faults \[\]`, "Violation at", "Saved as testdata",
			regexp.QuoteMeta(`To repeat: go test -run '^TestAsAUser$/^it\x27s_broken$' github.com/locksim/locksim/sim`) + "\n",
		},
		"rapid":            {"exclusion is broken", "-rapid.seed", "Violation at", "Saved as testdata", "To repeat"},
		"script":           {"exclusion is broken", "Violation at", "To repeat"},
		"missed":           {"fault 2 of the script never took effect", `"renewed" fewer than 2 times`},
		"costly":           {"cost too much", "MaxRequestsPerGrant is 100"},
		"slow":             {"a call took 3", "MaxCall is 2s"},
		"explore":          {"the data is wrong", "gave up", `faults \[{"kind":"drop"[^{]*},{"kind":"drop"[^{]*}\]`, "Saved as testdata"},
		"third-of-five":    {"counted twice", `gotest_failing_test.go:\d+: the data is wrong`},
		"too-deep":         {"depth must be from 1 to 5"},
		"no-seeds":         {"at least 1 seed"},
		"no-work":          {"no pass: the handler never returned nil", `last error was "no"`},
		"idle-script":      {"no pass: the handler never returned nil"},
		"late":             {"fault 1 of the script came too late: at 50m"},
		"deadlock":         {"is stuck", "opposite orders"},
		"blocked-holder":   {"is stuck", "a holder that blocks"},
		"exit-panic":       {"panic: oops", `gotest_failing_test.go:\d+`},
		"wraps-nil":        {"charged twice"},
		"no-contention":    {"no pass: no two calls"},
		"no-fault":         {`no pass: .* never took effect: evict\.`},
		"no-invariant":     {"nothing to judge"},
		"no-context":       {"does not derive from Thread.Context", cure},
		"panic":            {"panic: oops", `gotest_failing_test.go:\d+`, "Saved as testdata"},
		"random":           {"seed 1 did not repeat: event", `SET key \d+`, "math/rand/v2", cure},
		"random-and-wrong": {"did not repeat", "it may not replay: the data is wrong", "Violation at", cure},
		"mutex":            {"Do not hold one across I/O", here, cure},
		"socket":           {"real socket", "Process.Dial", here},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			says(t, asAUser(t, t.TempDir(), name), append(patterns, "--- FAIL: TestAsAUser/")...)
		})
	}
}

func TestSavedCaseIsTriedFirstUntilFixed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	says(t, asAUser(t, dir, "limit"), "--- FAIL", "the data is wrong", "Cause: pause")
	saved, _ := filepath.Glob(filepath.Join(dir, "testdata", "locksim", "TestAsAUser_limit", "data-*.json"))
	if len(saved) != 1 {
		t.Fatalf("saved %v", saved)
	}
	says(t, asAUser(t, dir, "limit"), "--- FAIL", filepath.Base(saved[0])+" still fails", "Cause: pause")
	says(t, asAUser(t, dir, "limit", "LOCKSIM_TEST_FENCE=claim"), "--- PASS: TestAsAUser/limit", "has changed since it was saved", "runs: 261,")

	if err := os.WriteFile(saved[0], []byte(`{"format": 1,`), 0o600); err != nil {
		t.Fatal(err)
	}
	if output := asAUser(t, dir, "limit"); !strings.Contains(output, filepath.Base(saved[0])+" cannot be read") {
		t.Error(output)
	}
}

func TestASavedCaseStillGuardsAfterItsRunHasChanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	says(t, asAUser(t, dir, "rare"), "--- FAIL", "Saved as")
	says(t, asAUser(t, dir, "rare", "LOCKSIM_TEST_EDITED=1"), "--- FAIL", "has changed, but its faults still fail with another seed", "charged twice")
}
