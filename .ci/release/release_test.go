// Package release holds today's code to every commit in .ci/releases. Run it with: go test -count=1 ./.ci/release
package release

import (
	"bytes"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/locksim/locksim"

// bin holds the built programs.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "locksim-release-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

// version is a released commit or, without one, the working tree.
type version struct{ name, commit string }

var today = version{name: "today"}

const root = "../.."

func eachRelease(t *testing.T, test func(t *testing.T, release version)) {
	found := false
	for line := range strings.Lines(string(read(t, "../releases"))) {
		if commit := strings.TrimSpace(line); commit != "" && commit[0] != '#' {
			if len(commit) != 40 {
				t.Fatalf(".ci/releases: %q is not a full commit id", commit)
			}
			found = true
			t.Run(commit[:7], func(t *testing.T) { test(t, version{commit[:7], commit}) })
		}
	}
	if !found {
		t.Fatal(".ci/releases lists no release")
	}
}

// source returns the version's folder. A release's stays in one place, so that Go's build cache serves it.
func (v version) source(t *testing.T) string {
	t.Helper()
	if v == today {
		return root
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "locksim", "release-"+v.commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	if try(t, root, "git", "cat-file", "-e", v.commit).status != 0 {
		t.Fatalf("this clone lacks release %s. If it is shallow, run: git fetch --unshallow (in a workflow, check out with fetch-depth: 0)", v.name)
	}
	must(t, os.MkdirAll(filepath.Dir(dir), 0o777))
	staging, err := os.MkdirTemp(filepath.Dir(dir), "staging-")
	must(t, err)
	defer os.RemoveAll(staging)
	archive := filepath.Join(t.TempDir(), "source.tar")
	run(t, root, "git", "archive", "-o", archive, v.commit)
	run(t, staging, "tar", "-xf", archive)
	if err := os.Rename(staging, dir); !errors.Is(err, os.ErrExist) { // another run may have been quicker
		must(t, err)
	}
	return dir
}

// quick leaves out debug information and inlining, which are most of the time that a build takes.
const quick = "-gcflags=" + module + "/...=-dwarf=false -l"

// compile runs a program that compiles the version's code. Today's is in Go's cache, with the usual flags.
func (v version) compile(t *testing.T, program string, args ...string) {
	t.Helper()
	if v != today {
		program, args = "env", slices.Concat([]string{"GOFLAGS='" + quick + "'", program}, args)
	}
	run(t, v.source(t), program, args...)
}

// build builds a main package or file with the version's code and dependencies, once.
func (v version) build(t *testing.T, main string, flags ...string) string {
	t.Helper()
	program := filepath.Join(bin, v.name, strings.TrimSuffix(filepath.Base(main), ".go"))
	if _, err := os.Stat(program); err != nil {
		v.compile(t, "go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", program}, flags, []string{main})...)
	}
	return program
}

func (v version) simrun(t *testing.T) string { return v.build(t, "./cmd/simrun") }

type outcome struct {
	stdout, stderr string
	status         int
}

func try(t *testing.T, dir, program string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run returns the output of a command that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	got := try(t, dir, program, args...)
	if got.status != 0 {
		t.Fatalf("%s %s: exit status %d\n%s%s", program, strings.Join(args, " "), got.status, got.stdout, got.stderr)
	}
	return got.stdout
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
