package sim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The test in docs/testing.md, in a module of its own, must fail as the page says, and pass with the page's fix.
func TestDocsFindADoubleCharge(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds another module")
	}
	t.Parallel()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	goCommand := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off", "GOGC=400")
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	_, page, _ := strings.Cut(read("docs/testing.md"), "## Fakes instead of a database")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, 2)
	test, fix := blocks[0][1], blocks[1][1]
	fixed := regexp.MustCompile(`.*gateway\.Call.*\n`).ReplaceAllLiteralString(test, fix)
	if lines := strings.Count(fixed, "\n"); lines >= 60 {
		t.Errorf("with its fix, the test has %d lines", lines)
	}

	// This stands in for "go mod tidy", which needs the network.
	const module = "github.com/locksim/locksim"
	write("go.mod", read("go.mod"))
	write("go.sum", read("go.sum"))
	says(t, goCommand("mod", "edit", "-module=shop", "-require="+module+"@v0.0.0", "-replace="+module+"="+root), "^$")

	write("shop_test.go", test)
	failure := goCommand("test")
	says(t, failure, "--- FAIL")
	shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindStringSubmatch(page)[1]
	for line := range strings.Lines(shown) {
		says(t, failure, strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*"))
	}
	write("shop_test.go", fixed)
	says(t, goCommand("test", "-v"), "--- PASS", "has changed since it was saved", "runs: 401,")
}
