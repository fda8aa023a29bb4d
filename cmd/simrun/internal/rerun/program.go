package rerun

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/seededruntime"
)

// fleeting matches where "go run" and "go tool" put a program: a temporary folder, or the build cache.
var fleeting = regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{2}/[0-9a-f]{64}-d)/[^/]+$`)

// program returns the words that start this program from the working folder.
func program() []string {
	self, err := os.Executable()
	if info, ok := debug.ReadBuildInfo(); ok && fleeting.MatchString(filepath.ToSlash(self)) {
		return goRun(info)
	}
	if _, missing := exec.LookPath(os.Args[0]); missing != nil && err == nil {
		return []string{self}
	}
	return []string{os.Args[0]}
}

func goRun(info *debug.BuildInfo) []string {
	words := []string{"go", "run"}
	if seededruntime.Active() {
		words = slices.Concat(stockSimrun(), words)
	}
	for _, setting := range info.Settings {
		if setting.Key == "-tags" || setting.Key == "-ldflags" {
			words = append(words, setting.Key, setting.Value)
		}
	}
	switch module := info.Main; {
	case info.Path == "command-line-arguments":
		return append(words, mainFiles()...)
	case module.Sum != "" && !hasLine(goMod(), `(require\s+)?`, module.Path+" "+module.Version):
		return append(words, info.Path+"@"+module.Version)
	case hasLine("go.mod", `module\s+`, module.Path):
		return append(words, "."+strings.TrimPrefix(info.Path, module.Path))
	}
	return append(words, info.Path)
}

// stockSimrun returns the words that start a simrun, which may not be installed.
func stockSimrun() []string {
	if _, err := exec.LookPath("simrun"); err == nil {
		return []string{"simrun"}
	}
	return []string{"go", "run", "github.com/locksim/locksim/cmd/simrun"}
}

// goMod returns the path of the go.mod that governs the working folder, if any does.
func goMod() string {
	path, _ := exec.Command("go", "env", "GOMOD").Output()
	return strings.TrimSpace(string(path))
}

// hasLine reports whether a line of a file begins with a match of pattern, and then the words.
func hasLine(path, pattern, words string) bool {
	text, _ := os.ReadFile(path) // a missing file has no lines
	return regexp.MustCompile(`(?m)^\s*` + pattern + regexp.QuoteMeta(words) + `\s`).Match(text)
}

// mainFiles returns the files of "go run FILE...", which a build does not record: the one that
// has main and, if that is part of its folder's package, the others that have no main of their own.
func mainFiles() []string {
	var main runtime.Frame
	callers := make([]uintptr, 64)
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]), true; more && main.Function != "main.main"; {
		main, more = frames.Next()
	}
	files := []string{main.File}
	dir := filepath.Dir(main.File)
	if pkg, err := build.ImportDir(dir, 0); err == nil && slices.Contains(pkg.GoFiles, filepath.Base(main.File)) {
		for _, name := range pkg.GoFiles {
			if path := strings.TrimSuffix(main.File, filepath.Base(main.File)) + name; !hasLine(path, `func\s+`, "main()") {
				files = append(files, path)
			}
		}
	}
	return files
}
