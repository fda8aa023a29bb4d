package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/locksim/locksim/internal/overlay"
)

// source is a package: its Go without the tests, and the scripts in its folder lua.
type source struct {
	dir     string
	text    map[string]string // by name within dir
	scripts []string

	fset  *token.FileSet
	files []*ast.File
	pkg   *types.Package
	info  types.Info
}

// load reads the package in dir, as the compiler would see it with those changes.
func load(dir string, changed overlay.Files) (*source, error) {
	listing, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	s := &source{dir: dir, text: map[string]string{}, fset: token.NewFileSet()}
	scripts, _ := filepath.Glob(filepath.Join(dir, "lua", "*.lua"))
	for _, path := range scripts {
		s.scripts = append(s.scripts, "lua/"+filepath.Base(path))
	}
	for _, name := range append(listing.GoFiles, s.scripts...) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		s.text[name] = string(text)
		if text, ok := changed[filepath.Join(dir, name)]; ok {
			s.text[name] = text
		}
	}
	for _, name := range listing.GoFiles {
		file, err := parser.ParseFile(s.fset, name, s.text[name], parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		s.files = append(s.files, file)
	}
	return s, s.check(append(listing.Imports, switchesPackage))
}

// check finds the type of each expression, which a constant's stand-in must have too.
func (s *source) check(imports []string) error {
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, imports...)...)
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	config := types.Config{Importer: importer.ForCompiler(s.fset, "gc", open)}
	s.info.Types = map[ast.Expr]types.TypeAndValue{}
	s.pkg, err = config.Check(s.dir, s.fset, s.files, &s.info)
	return err
}

// mutate returns every mutant, and the files rewritten to have a switch for each of chosen: number 1 for the first.
func (s *source) mutate(chosen []mutant) ([]mutant, overlay.Files, error) {
	c := &census{switches: map[string]int{}}
	for i, m := range chosen {
		c.switches[m.id] = i + 1
	}
	files := overlay.Files{}
	for _, file := range s.files {
		name := s.fset.File(file.Pos()).Name()
		files[filepath.Join(s.dir, name)] = s.mutateGo(c, name, file)
	}
	for _, name := range s.scripts {
		text, err := mutateLua(c, name, s.text[name])
		if err != nil {
			return nil, nil, err
		}
		files[filepath.Join(s.dir, name)] = text
	}
	return c.mutants, files, nil
}
