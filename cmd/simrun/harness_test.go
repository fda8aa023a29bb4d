package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksim/locksim/reports"
)

// bin holds the built programs.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "simrun-test-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	if output, err := exec.Command("go", "build", "-o", bin, ".", "./testdata/oddlocks").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

// user works in a folder of their own.
type user struct {
	*testing.T
	dir string
}

func newUser(t *testing.T) user { return user{t, t.TempDir()} }

type outcome struct {
	stdout, stderr string
	status         int
}

// command prepares a command line whose words are separated by spaces.
func (u user) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.Command(filepath.Join(bin, words[0]), words[1:]...)
	cmd.Dir = u.dir
	return cmd
}

// start starts cmd, and returns a function that waits for it to exit with the wanted status.
func (u user) start(cmd *exec.Cmd) func(want int) outcome {
	u.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	u.must(cmd.Start())
	u.Cleanup(func() { _ = cmd.Process.Kill() })
	return func(want int) outcome {
		u.Helper()
		_ = cmd.Wait() // the status is what matters
		got := outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
		if got.status != want {
			u.Fatalf("%v: exit status %d, want %d\n%s%s", cmd.Args, got.status, want, got.stdout, got.stderr)
		}
		return got
	}
}

func (u user) run(want int, line string) outcome {
	u.Helper()
	return u.start(u.command(line))(want)
}

func (u user) pipe(want int, stdin, line string) outcome {
	u.Helper()
	cmd := u.command(line)
	cmd.Stdin = strings.NewReader(stdin)
	return u.start(cmd)(want)
}

func (u user) summary(want int, line string) reports.Summary {
	u.Helper()
	return u.parse(u.run(want, line+" -json").stdout)
}

func (u user) parse(line string) (s reports.Summary) {
	u.Helper()
	if strings.Count(line, "\n") != 1 {
		u.Fatalf("want one line, got:\n%s", line)
	}
	u.must(json.Unmarshal([]byte(line), &s))
	return s
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) expect(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func (u user) read(name string) string {
	u.Helper()
	data, err := os.ReadFile(filepath.Join(u.dir, name))
	u.must(err)
	return string(data)
}

func (u user) write(name, text string) {
	u.Helper()
	u.must(os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o666))
}

// files returns a folder's files, but for porcupine's pages, which differ from run to run.
func (u user) files(dir string) map[string]string {
	u.Helper()
	files := map[string]string{}
	u.must(fs.WalkDir(os.DirFS(filepath.Join(u.dir, dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(name, "porcupine") {
			files[name] = u.read(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
