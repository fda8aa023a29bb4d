package patch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// supported are the releases of Go whose source the edits are known to fit.
var supported = []string{"go1.26", "go1.27"}

// installed is the seeded runtime for one installed Go, kept in the user's cache.
type installed struct {
	Go      string            // the go program
	Overlay string            // the file for its -overlay
	Replace map[string]string // what that file says
	// Root is the GOROOT that go must be given, or empty if its own will do.
	Root string
}

type goEnv struct{ GOROOT, GOVERSION, GOMODCACHE, GOFLAGS, GOEXE string }

func readGoEnv(dir string) (env goEnv, err error) {
	cmd := exec.Command("go", "env", "-json", "GOROOT", "GOVERSION", "GOMODCACHE", "GOFLAGS", "GOEXE")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return env, fmt.Errorf("go env: %w", err)
	}
	return env, json.Unmarshal(out, &env)
}

// install makes the seeded runtime for a Go, unless the cache has it.
func install(env goEnv) (installed, error) {
	release, _, _ := strings.Cut(env.GOVERSION, " ")
	if !slices.Contains(supported, version.Lang(release)) {
		return installed{}, fmt.Errorf("the seeded runtime does not know %s, only %s. Choose one of those, as in GOTOOLCHAIN=%s.0, or use plain go",
			env.GOVERSION, strings.Join(supported, " and "), supported[len(supported)-1])
	}
	files, err := apply(filepath.Join(env.GOROOT, "src"))
	if err != nil {
		return installed{}, fmt.Errorf("the source of %s in %s is not what the seeded runtime knows, so nothing was built: %w", env.GOVERSION, env.GOROOT, err)
	}
	dir, err := cacheDir(fmt.Sprint(env.GOROOT, files))
	if err != nil {
		return installed{}, err
	}
	r := installed{Go: filepath.Join(env.GOROOT, "bin", "go"+env.GOEXE), Replace: map[string]string{}}
	root := env.GOROOT
	// Go refuses an overlay in its module cache, where it keeps a toolchain that it downloaded.
	if inside, err := filepath.Rel(env.GOMODCACHE, root); err == nil && filepath.IsLocal(inside) {
		r.Root = filepath.Join(dir, "goroot")
		if err := os.Symlink(root, r.Root); err != nil && !errors.Is(err, os.ErrExist) {
			return r, err
		}
		root = r.Root
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		changed := filepath.Join(dir, strings.ReplaceAll(file, "/", "_")+".txt")
		r.Replace[filepath.Join(root, "src", file)] = changed
		if err := keep(changed, files[file]); err != nil {
			return r, err
		}
	}
	r.Overlay, err = keepOverlay(r.Replace)
	return r, err
}

// cacheDir returns a folder of the user's cache, named after what is to be in it.
func cacheDir(content string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "locksim", fmt.Sprintf("runtime-%.8x", sha256.Sum256([]byte(content))))
	return dir, os.MkdirAll(dir, 0o755)
}

type overlayFile struct{ Replace map[string]string }

func keepOverlay(replace map[string]string) (path string, err error) {
	text, _ := json.MarshalIndent(overlayFile{replace}, "", "  ")
	dir, err := cacheDir(string(text))
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, keep(path, string(text))
}

// keep makes path hold text. Another simrun may be doing the same, or building from it.
func keep(path, text string) error {
	if has, err := os.ReadFile(path); err == nil && string(has) == text {
		return nil
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
