package sqltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/seededruntime"
)

func goIn(dir string, args ...string) string {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// The first test of docs/testing.md, in a module of its own, must fail as the page says, and pass with the page's fix.
func TestDocsWholeService(t *testing.T) {
	if seededruntime.Active() {
		t.Skip("the page's story is the stock runtime's")
	}
	t.Parallel()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir, page := t.TempDir(), read(t, "../../docs/testing.md")
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// This stands in for "go mod tidy", which needs the network.
	write("go.mod", strings.ReplaceAll(read(t, "go.mod"), "../..", root))
	write("go.sum", read(t, "go.sum"))
	goIn(dir, "mod", "edit", "-module=shop")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, 3)
	write("shop.go", blocks[0][1])
	write("shop_test.go", blocks[1][1])
	failure := goIn(dir, "test")
	for line := range strings.Lines(regexp.MustCompile("(?s)```text\n(.*?)```").FindStringSubmatch(page)[1]) {
		if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*")).MatchString(failure) {
			t.Fatalf("the page shows %q, but the test says\n%s", line, failure)
		}
	}
	write("shop.go", regexp.MustCompile(`.*ExecContext.*\n`).ReplaceAllLiteralString(blocks[0][1], blocks[2][1]))
	if output := goIn(dir, "test", "-v"); !strings.Contains(output, "--- PASS") {
		t.Errorf("with the fix, the test says\n%s", output)
	}
}

func TestExampleKeepsTheSimulatorOutOfProduction(t *testing.T) {
	const locksim = "github.com/locksim/locksim/"
	imports := goIn("../../examples/service", "list", "-deps", "./orders")
	if ours := regexp.MustCompile(locksim + `(sim|model|faults|reports|cmd)\b.*`).FindString(imports); ours != "" || !strings.Contains(imports, locksim+"lockimpl") {
		t.Errorf("the service imports\n%s", imports)
	}
	if lines := strings.Count(read(t, "../../examples/service/simtest/glue_test.go"), "\n"); lines > 40 {
		t.Errorf("the glue has %d lines", lines)
	}
}
