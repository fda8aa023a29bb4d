// Package overlay builds a program from changed copies of source files, with the compiler's -overlay.
package overlay

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Files is the text that the compiler is to see, by path. A path need not exist.
type Files map[string]string

// Replace changes text that occurs once in a file.
func (f Files) Replace(path, old, replacement string) error {
	text, changed := f[path]
	if !changed {
		original, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text = string(original)
	}
	if n := strings.Count(text, old); n != 1 {
		return fmt.Errorf("%q occurs %d times in %s, not once", old, n, path)
	}
	f[path] = strings.Replace(text, old, replacement, 1)
	return nil
}

// Build compiles a main package. The program and the copies go in dir. flags are for go build.
func (f Files) Build(dir, pkg string, flags ...string) (program string, err error) {
	return f.BuildWith(Stock, dir, pkg, flags...)
}

// Stock is the plain go command.
func Stock(args ...string) (*exec.Cmd, error) { return exec.Command("go", args...), nil }

// BuildWith is Build with another go command.
func (f Files) BuildWith(goCommand func(args ...string) (*exec.Cmd, error), dir, pkg string, flags ...string) (program string, err error) {
	copies := map[string]string{}
	for path, text := range f {
		copies[path] = filepath.Join(dir, strconv.Itoa(len(copies))+"-"+filepath.Base(path))
		err = errors.Join(err, os.WriteFile(copies[path], []byte(text), 0o600))
	}
	description, _ := json.Marshal(struct{ Replace map[string]string }{copies})
	list, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "program.exe")
	if err = errors.Join(err, os.WriteFile(list, description, 0o600)); err != nil {
		return "", err
	}
	args := slices.Concat([]string{"build", "-overlay", list, "-o", program, "-ldflags=-s -w"}, flags, []string{pkg})
	cmd, err := goCommand(args...)
	if err != nil {
		return "", err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s does not build: %w\n%s", pkg, err, output)
	}
	return program, nil
}
