// Package patch makes the seeded runtime: an overlay, for the go command, on the source of the installed Go.
// It edits copies of about thirty files, and adds those in the folder source.
package patch

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/seededruntime"
)

//go:embed source
var added embed.FS

// packages says where an added file goes, by the first word of its name.
var packages = map[string]string{"sim": "runtime", "sync": "sync", "maps": "internal/runtime/maps", "net": "net", "http": "net/http"}

// source is the standard library with the changes made so far.
type source struct {
	installed fs.FS
	changed   map[string]string
}

// apply returns the text of each file that the seeded runtime changes or adds, by its path within src.
// It fails unless every change can be made.
func apply(src string) (map[string]string, error) {
	s := source{os.DirFS(src), map[string]string{}}
	for _, e := range edits {
		if err := s.edit(e); err != nil {
			return nil, err
		}
	}
	for _, r := range rewrites {
		if err := s.rewrite(r); err != nil {
			return nil, err
		}
	}
	return s.changed, s.addFiles()
}

func (s source) read(file string) (string, error) {
	if text, ok := s.changed[file]; ok {
		return text, nil
	}
	text, err := fs.ReadFile(s.installed, file)
	return string(text), err
}

func (s source) edit(e edit) error {
	files := strings.Fields(e.files)
	file := files[max(slices.IndexFunc(files, func(file string) bool { _, err := fs.Stat(s.installed, file); return err == nil }), 0)]
	text, err := s.read(file)
	if err != nil {
		return err
	}
	start := strings.Index(text, e.after)
	at := strings.Index(text[max(start, 0):], e.old)
	// Text that has left its declaration must not be found in the next.
	if start < 0 || at < 0 || e.after != "" && strings.Contains(text[start:start+at], "\n}\n") {
		return fmt.Errorf("%s has no %q after %q", file, e.old, e.after)
	}
	at += start
	s.changed[file] = text[:at] + strings.ReplaceAll(e.new, "@", e.old) + text[at+len(e.old):]
	return nil
}

func (s source) rewrite(r rewrite) error {
	files, err := fs.Glob(s.installed, r.glob)
	if err != nil {
		return err
	}
	pattern, found := regexp.MustCompile(r.pattern), 0
	for _, file := range files {
		text, err := s.read(file)
		if err != nil {
			return err
		}
		if n := len(pattern.FindAllStringIndex(text, -1)); n > 0 && !strings.HasSuffix(file, "_test.go") {
			s.changed[file], found = pattern.ReplaceAllString(text, r.new), found+n
		}
	}
	if found < r.atLeast {
		return fmt.Errorf("%s has %d matches of %s, not %d", r.glob, found, r.pattern, r.atLeast)
	}
	return nil
}

func (s source) addFiles() error {
	files, err := added.ReadDir("source")
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := added.ReadFile(path.Join("source", file.Name()))
		if err != nil {
			return err
		}
		prefix, _, _ := strings.Cut(file.Name(), "_")
		s.changed[path.Join(packages[prefix], strings.TrimSuffix(file.Name(), ".txt"))] = string(text)
	}
	top, err := fs.ReadDir(s.installed, ".")
	standard := " "
	for _, entry := range top {
		if entry.IsDir() {
			standard += entry.Name() + " "
		}
	}
	s.changed["runtime/sim_facts.go"] = fmt.Sprintf("package runtime\n\nconst simVersion, simStandard = %d, %q\n", seededruntime.Version, standard)
	return err
}
