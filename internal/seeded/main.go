// Command seeded measures what the testbed catches. It applies each of a list of bugs to
// lockimpl with the compiler's -overlay, runs the same sweeps on each, and prints a table.
//
// Run it from the repository's root. Names of bugs as arguments limit it to those.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

func main() {
	seeds := flag.Int("seeds", 2000, "seeds of each sweep, after which a bug has survived")
	flag.Parse()
	if err := run(*seeds, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "seeded:", err)
		os.Exit(1)
	}
}

// catch is the probe's answer. Seed is 0 if nothing was broken.
type catch struct {
	Seed            int
	Property, Sweep string
}

func run(seeds int, names []string) error {
	chosen := slices.DeleteFunc(slices.Clone(bugs), func(b bug) bool { return len(names) > 0 && !slices.Contains(names, b.name) })
	if len(chosen) < len(names) {
		return fmt.Errorf("not all of %q are bugs in the list", names)
	}
	catches, errs := make([]catch, len(chosen)), make([]error, len(chosen))
	turns := make(chan struct{}, runtime.NumCPU())
	var probes sync.WaitGroup
	for i, b := range chosen {
		turns <- struct{}{}
		probes.Go(func() {
			catches[i], errs[i] = probe(b, seeds)
			fmt.Fprintf(os.Stderr, "%s: %+v\n", b.name, catches[i])
			<-turns
		})
	}
	probes.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	survivors, furthest := printTable(chosen, catches, seeds)
	// A catch counts only if the lock without the bug gets through the same runs.
	if control, err := probe(bug{name: "no bug"}, furthest); err != nil || control.Seed > 0 {
		return errors.Join(err, fmt.Errorf("the lock fails without any bug: %+v", control))
	}
	if survivors > 0 {
		return fmt.Errorf("%d of %d bugs survived", survivors, len(chosen))
	}
	return nil
}

func printTable(chosen []bug, catches []catch, seeds int) (survivors, furthest int) {
	fmt.Print("| Bug | Broken property | Sweep | Seeds |\n|---|---|---|---:|\n")
	for i, c := range catches {
		if furthest = max(furthest, c.Seed); c.Seed == 0 {
			survivors++
			fmt.Printf("| %s | **survived** | | over %d |\n", chosen[i].what, seeds)
		} else {
			fmt.Printf("| %s | `%s` | %s | %d |\n", chosen[i].what, c.Property, c.Sweep, c.Seed)
		}
	}
	return survivors, furthest
}

// patch returns the files that b changes, by their path under dir.
func (b bug) patch(dir string) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range b.edits {
		path := filepath.Join(dir, e.file)
		if files[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(text)
		}
		if n := strings.Count(files[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s: %q occurs %d times in %s, not once", b.name, e.old, n, e.file)
		}
		files[path] = strings.Replace(files[path], e.old, e.new, 1)
	}
	return files, nil
}

func probe(b bug, seeds int) (found catch, err error) {
	dir, err := os.MkdirTemp("", "seeded")
	if err != nil {
		return found, err
	}
	defer os.RemoveAll(dir)
	program, err := build(b, dir)
	if err != nil {
		return found, err
	}
	command := exec.Command(program, strconv.Itoa(seeds))
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), "GOMAXPROCS=1")
	answer, err := command.Output()
	if err != nil {
		return found, fmt.Errorf("%s: %w", b.name, err)
	}
	return found, json.Unmarshal(answer, &found)
}

func build(b bug, dir string) (program string, err error) {
	files, err := b.patch("lockimpl")
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range files {
		overlay.Replace[path] = filepath.Join(dir, filepath.Base(path))
		err = errors.Join(err, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	description, _ := json.Marshal(overlay)
	overlayFile, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "probe.exe")
	if err = errors.Join(err, os.WriteFile(overlayFile, description, 0o600)); err != nil {
		return "", err
	}
	// Debug information and inlining for go-redis's many methods are most of the build's time.
	output, err := exec.Command("go", "build", "-overlay", overlayFile, "-o", program, "-ldflags=-s -w",
		"-gcflags=./...=-dwarf=false -l", "./internal/seeded/probe").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s does not build: %w\n%s", b.name, err, output)
	}
	return program, nil
}
