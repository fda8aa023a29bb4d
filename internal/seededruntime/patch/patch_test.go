package patch

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// installedGo also gives the test a cache folder of its own.
func installedGo(t *testing.T) goEnv {
	t.Helper()
	env, err := readGoEnv("")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(supported, func(release string) bool { return strings.HasPrefix(env.GOVERSION, release) }) {
		t.Skipf("the seeded runtime does not know %s", env.GOVERSION)
	}
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "a cache"))
	return env
}

func TestNoEditMovesALine(t *testing.T) {
	src := filepath.Join(installedGo(t).GOROOT, "src")
	files, err := apply(src)
	if err != nil || len(files) < 20 {
		t.Fatalf("%d files, error %v", len(files), err)
	}
	for file, text := range files {
		if original, err := os.ReadFile(filepath.Join(src, file)); err == nil && strings.Count(string(original), "\n") != strings.Count(text, "\n") {
			t.Errorf("%s has another number of lines", file)
		}
	}
}

func TestAnUnknownGoIsRefusedByName(t *testing.T) {
	for _, version := range []string{"go1.25.3", "go1.99.0", "devel go1.28-abcdef"} {
		if _, err := install(goEnv{GOVERSION: version}); err == nil || !strings.Contains(err.Error(), version) || !strings.Contains(err.Error(), "GOTOOLCHAIN") {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestSourceThatDiffersIsNotHalfPatched(t *testing.T) {
	env := installedGo(t)
	files, _ := apply(filepath.Join(env.GOROOT, "src"))
	changed := t.TempDir()
	for file := range files {
		if text, err := os.ReadFile(filepath.Join(env.GOROOT, "src", file)); err == nil {
			path := filepath.Join(changed, "src", file)
			_ = os.MkdirAll(filepath.Dir(path), 0o755) // the write reports it
			if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "func closechan(", "func shutchan(")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	env.GOROOT = changed
	if _, err := install(env); err == nil || !strings.Contains(err.Error(), "runtime/chan.go") {
		t.Errorf("the error is %v", err)
	}
	if _, err := os.Stat(os.Getenv("XDG_CACHE_HOME")); err == nil {
		t.Error("something was written")
	}
}

func TestTheUsersOwnOverlayAndFlagsStay(t *testing.T) {
	installedGo(t)
	own := filepath.Join(t.TempDir(), "own.json")
	if err := os.WriteFile(own, []byte(`{"Replace": {"/shop/a.go": "/shop/b.go"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flags string
		args  []string
	}{{"-trimpath", []string{"test", "-overlay", own}}, {"-trimpath", []string{"test", "--overlay=" + own}}, {"-overlay=" + own + " -trimpath", []string{"test"}}} {
		t.Setenv("GOFLAGS", c.flags)
		cmd, err := Command(c.args...)
		if err != nil {
			t.Fatal(err)
		}
		var flags string
		for _, variable := range cmd.Env {
			if value, ok := strings.CutPrefix(variable, "GOFLAGS="); ok {
				flags = value
			}
		}
		var joined overlayFile
		text, _ := os.ReadFile(strings.Join(overlayFlag.FindStringSubmatch(flags)[1:], ""))
		if err := json.Unmarshal(text, &joined); err != nil || joined.Replace["/shop/a.go"] != "/shop/b.go" || len(joined.Replace) < 20 ||
			!strings.Contains(flags, "-trimpath") || strings.Contains(strings.Join(cmd.Args, " "), own) {
			t.Errorf("%v gives %v with GOFLAGS %s, and the overlay %s", c, cmd.Args, flags, text)
		}
	}
}
