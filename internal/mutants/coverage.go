package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/locksim/locksim/internal/overlay"
	"github.com/locksim/locksim/internal/probe"
)

// coverage prints the blocks of the lock's Go that none of the runs reaches, and returns the percentage of statements reached.
func coverage(w io.Writer, lock *source, runs []probe.Run, dir string) (float64, error) {
	log.Print("building with counters")
	// Go writes no counters unless the main package has some.
	program, err := overlay.Files{}.Build(dir, probe.Player, "-cover", "-coverpkg=./"+lock.dir+","+probe.Player)
	if err != nil {
		return 0, err
	}
	log.Printf("playing %d runs", len(runs))
	if _, err := probe.Control(program, runs, "GOCOVERDIR="+dir); err != nil {
		return 0, err
	}
	file := filepath.Join(dir, "profile.txt")
	if output, err := exec.Command("go", "tool", "covdata", "textfmt", "-i", dir, "-o", file).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go tool covdata: %w\n%s", err, output)
	}
	profile, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	reached, all := 0, 0
	for line := range strings.Lines(string(profile)) {
		place, numbers, _ := strings.Cut(line, ":")
		if path.Base(path.Dir(place)) != lock.dir {
			continue
		}
		var first, last, column, statements, count int
		if _, err := fmt.Sscanf(numbers, "%d.%d,%d.%d %d %d", &first, &column, &last, &column, &statements, &count); err != nil {
			return 0, fmt.Errorf("the profile's line %q: %w", line, err)
		}
		if all += statements; count > 0 {
			reached += statements
		} else if name := path.Base(place); statements > 0 {
			code := strings.Split(lock.text[name], "\n")[first-1 : last]
			fmt.Fprintf(w, "%s:%d-%d (%d): %s\n", name, first, last, statements, brief(strings.Join(code, " ")))
		}
	}
	fmt.Fprintf(w, "\n%d runs reach %d of %d statements, %.1f%%\n", len(runs), reached, all, percent(reached, all))
	return percent(reached, all), nil
}
