package lockimpl_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// linked lists a package and all that it needs, apart from the standard library.
func linked(t *testing.T, goos, pkg string) []string {
	t.Helper()
	cmd := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", pkg)
	cmd.Env = append(cmd.Environ(), "GOOS="+goos)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list %s: %v", pkg, err)
	}
	return strings.Fields(string(out))
}

// The module also requires the simulator's libraries, and none may reach a program that only locks.
func TestLinksNothingBeyondGoRedis(t *testing.T) {
	const lock, goRedis = "github.com/locksim/locksim/lockimpl", "github.com/redis/go-redis/v9"
	for _, goos := range []string{"linux", "darwin", "windows"} {
		allowed, needed := linked(t, goos, goRedis), linked(t, goos, lock)
		if !slices.Contains(needed, goRedis) {
			t.Fatalf("on %s the list lacks go-redis itself: %v", goos, needed)
		}
		for _, pkg := range needed {
			if !slices.Contains(allowed, pkg) && !strings.HasPrefix(pkg+"/", lock+"/") {
				t.Errorf("on %s lockimpl links %s", goos, pkg)
			}
		}
	}
}
