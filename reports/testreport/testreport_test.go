package testreport_test

import (
	"errors"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/internal/story/storytest"
	_ "github.com/locksim/locksim/reports/testreport"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// shop is a user's scenario, with no lock. Its handler calls a gateway, and check is its invariant.
func shop(call string, check func() error) sim.Scenario {
	return sim.Scenario{Topology: sim.Single, Clients: 2, Rounds: 1, Workload: sim.Workload{Start: func(run *sim.Run) {
		gateway := run.Service("gateway")
		run.Invariant(check)
		run.Serve(func(*sim.Process) sim.Handler {
			return func(t *sim.Thread) error { return gateway.Call(t.Context(), call, func() {}) }
		})
	}}}
}

func wrong(text string) sim.Scenario { return shop(text, func() error { return errors.New(text) }) }

// likeNames all share one folder of saved cases.
var likeNames = []string{"../a", "<:|a", "*'?a"}

// users has tests as users might write them. Each is run in a child process, since most fail.
var users = map[string]func(t *testing.T){
	"sweep": func(t *testing.T) { wrong("charged twice").Sweep(t, 3) },
	"rapid": func(t *testing.T) { wrong("charged twice").Rapid(t) },
	"script": func(t *testing.T) {
		wrong("charged twice").Script(t, faults.Fault{Kind: faults.Pause, Length: time.Second})
	},
	"isolated": func(t *testing.T) {
		s := wrong("charged twice")
		s.Isolated = true
		s.Script(t)
	},
	"moved": func(t *testing.T) {
		t.Chdir(t.TempDir())
		wrong("charged twice").Script(t)
	},
	"lock": func(t *testing.T) { sim.Scenario{Lock: locks.None(), Workload: workloads.Counter()}.Script(t) },
	"hostile": func(t *testing.T) {
		t.Run(storytest.Hostile, func(t *testing.T) { wrong(storytest.Hostile).Script(t) })
	},
	"parallel": func(t *testing.T) {
		for i, name := range likeNames {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				wrong(fmt.Sprint("finding ", i)).Script(t)
			})
		}
	},
	"random": func(t *testing.T) {
		shop("charge", func() error { return fmt.Errorf("order %d is wrong", rand.Int64()) }).Script(t)
	},
	"sound":    func(t *testing.T) { shop("charge", func() error { return nil }).Script(t) },
	"panicked": func(t *testing.T) { shop("charge", func() error { panic("oops") }).Script(t) },
}

func TestAsAUser(t *testing.T) {
	name := os.Getenv("LOCKSIM_TEST_USER")
	if name == "" {
		t.Skip("the other tests run this one")
	}
	users[name](t)
}

// asAUser runs one of the users' tests, with dir as its package's folder.
func asAUser(t *testing.T, dir, name string, flags ...string) string {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(binary, append(flags, "-test.run=^TestAsAUser$", "-rapid.shrinktime=100ms")...)
	child.Dir, child.Env = dir, append(os.Environ(), "LOCKSIM_TEST_USER="+name)
	output, _ := child.CombinedOutput()
	return string(output)
}

var reportLine = regexp.MustCompile(`Report: (.*)`)

// pageOf reads the one report that output names, which must be beneath dir.
func pageOf(t *testing.T, output, dir string) string {
	t.Helper()
	named := reportLine.FindAllStringSubmatch(output, -1)
	if len(named) != 1 {
		t.Fatalf("want one report in:\n%s", output)
	}
	path := named[0][1]
	file, _ := filepath.EvalSymlinks(path)
	if root, _ := filepath.EvalSymlinks(dir); !filepath.IsAbs(path) || !strings.HasPrefix(file, root) {
		t.Fatalf("%s is no absolute path of a file beneath %s", path, dir)
	}
	return read(t, path)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Errorf("no %q in:\n%.2000s", words, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, words := range unwanted {
		if at := strings.Index(text, words); at >= 0 {
			t.Errorf("want no %q, but found: %.200s", words, text[at:])
		}
	}
}

func TestEachWayOfFailingWritesAPageWithTheTestsCommand(t *testing.T) {
	for _, name := range []string{"sweep", "rapid", "script", "isolated", "moved"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			output := asAUser(t, dir, name)
			command := regexp.MustCompile(`To repeat: (.*go test -run .*)`).FindStringSubmatch(output)
			if command == nil {
				t.Fatal(output)
			}
			page := html.UnescapeString(pageOf(t, output, dir))
			has(t, page, "The data is wrong: charged twice", "<code>"+command[1]+"</code>")
			lacks(t, page, "simrun -", "cannot be trusted")
		})
	}
}

func TestAReportSpeaksOfALockOnlyIfOneWasJudged(t *testing.T) {
	ofLocks := []string{
		"<dt>Lock<", "<dt>Lease<", "<dt>Fencing<", "<dt>Acquisitions<", " acquisitions and ", "a wanted lock",
		"lock calls waited", "a grant waits", "default timeouts", "no fault to excuse", "never tells two callers",
	}
	dir := t.TempDir()
	has(t, pageOf(t, asAUser(t, dir, "lock"), dir), ofLocks...)

	output := asAUser(t, dir, "script")
	page := pageOf(t, output, dir)
	lacks(t, page, append(ofLocks, "for each grant")...)
	has(t, page, "The data went wrong in this run.", "<dt>Workload</dt><dd>TestAsAUser</dd>", "<dt>Faults</dt><dd>pause</dd>")
	lacks(t, read(t, filepath.Join(filepath.Dir(reportLine.FindStringSubmatch(output)[1]), "report.md")), "acquisition", "lease", "fence", "grant")
}

func TestASavedCaseWritesTheSameReportAgain(t *testing.T) {
	dir := t.TempDir()
	output := asAUser(t, dir, "sweep")
	first := pageOf(t, output, dir)
	folder := filepath.Dir(reportLine.FindStringSubmatch(output)[1])
	has(t, read(t, filepath.Join(folder, ".gitignore")), "*")
	for _, removed := range []bool{false, true} {
		if removed {
			if err := os.RemoveAll(folder); err != nil {
				t.Fatal(err)
			}
		}
		output = asAUser(t, dir, "sweep")
		has(t, output, "still fails", folder)
		if pageOf(t, output, dir) != first {
			t.Error("the saved case has another page than the run that found it")
		}
	}
}

func TestParallelTestsWithLikeNamesEachHaveTheirOwn(t *testing.T) {
	dir := t.TempDir()
	failures := strings.Split(asAUser(t, dir, "parallel"), "--- FAIL: TestAsAUser/")[1:]
	if len(failures) != len(likeNames) {
		t.Fatalf("failures: %q", failures)
	}
	for _, output := range failures {
		finding := regexp.MustCompile(`finding \d`).FindString(output)
		has(t, pageOf(t, output, filepath.Join(dir, "testdata", "locksim")), "The data is wrong: "+finding+".")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	dir := t.TempDir()
	page := pageOf(t, asAUser(t, dir, "hostile"), dir)
	lacks(t, page, "<b>x", "\x1b", "\u202e")
	has(t, page, "the data wrong: &lt;/script&gt;&lt;b&gt;x", "TestAsAUser/&lt;/script&gt;&lt;b&gt;x")
}

func TestAFolderThatCannotBeWrittenHidesNoFailure(t *testing.T) {
	dir := t.TempDir()
	// A file in the way stops even a user whom permissions do not.
	if err := os.WriteFile(filepath.Join(dir, "testdata"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	output := asAUser(t, dir, "sweep")
	has(t, output, "--- FAIL", "The data is wrong: charged twice", "The report could not be written", "-artifacts -outputdir")
	lacks(t, output, "Report: ")

	elsewhere := t.TempDir()
	output = asAUser(t, dir, "sweep", "-test.artifacts", "-test.outputdir="+elsewhere)
	has(t, pageOf(t, output, elsewhere), "The data is wrong: charged twice")
}

func TestARunThatDidNotRepeatIsInDoubtOnThePage(t *testing.T) {
	if seededruntime.Active() {
		t.Skip("math/rand follows the seed here")
	}
	dir := t.TempDir()
	has(t, pageOf(t, asAUser(t, dir, "random"), dir), "cannot be trusted", "did not repeat")
}

func TestNoViolationWritesNothing(t *testing.T) {
	for name, outcome := range map[string]string{"sound": "PASS", "panicked": "panic: oops"} {
		dir := t.TempDir()
		output := asAUser(t, dir, name)
		has(t, output, outcome)
		lacks(t, output, "Report: ")
		if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
			t.Errorf("%s left %v, %v", name, files, err)
		}
	}
}
