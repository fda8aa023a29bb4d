package demo_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/locksim/locksim/internal/realredis/redistest"
)

func TestExamples(t *testing.T) {
	server := redistest.Single(t)
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "../../orders", "../../stock").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct {
		example, format string
		correct         int
	}{
		{"orders", "20 orders settled, %d both", 0},
		{"stock", "%d of 100 apples sold", 100},
	} {
		run := func(args ...string) (n int) {
			out, err := exec.Command(filepath.Join(dir, c.example), args...).CombinedOutput()
			if _, scanErr := fmt.Sscanf(string(out), c.format, &n); err != nil || scanErr != nil {
				t.Fatalf("%s %v: %v\n%s", c.example, args, err, out)
			}
			return n
		}
		if got := run(); got != c.correct {
			t.Errorf("%s with the lock: got %d, want %d", c.example, got, c.correct)
		}
		if got := run("-lock=false", "-redis", server.Addr); got <= c.correct {
			t.Errorf("%s without the lock: got %d, want more than %d", c.example, got, c.correct)
		}
	}
	if keys := server.Client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("left behind: %v", keys)
	}
}
