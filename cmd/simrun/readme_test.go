package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/locksim/locksim/internal/realredis/redistest"
)

func TestTheReadmesCommandsWork(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^go run \./cmd/(simrun[^#\n]*)`).FindAllStringSubmatch(string(readme), -1)
	if len(commands) < 4 {
		t.Fatalf("found only %q", commands)
	}
	u := newUser(t)
	for _, command := range commands {
		if strings.Contains(command[1], " audit ") {
			t.Run("audit", func(t *testing.T) { // on a server of its own, as Redis comes
				line := strings.Replace(command[1], "localhost:6379", redistest.Single(t).Addr, 1)
				u := newUser(t)
				u.expect(u.run(1, line+" -seeds 4 -fence claim").stdout, "appendfsync always", "Verified")
			})
			continue
		}
		line := command[1]
		if strings.TrimSpace(line) == "simrun" && os.Getenv("LOCKSIM_DEEP") == "" {
			line += " -seeds 10"
		}
		out := u.run(0, line).stdout
		if strings.Contains(command[1], "-seed ") && !strings.Contains(out, "Violation at") {
			t.Errorf("%s tells of no violation:\n%s", command[1], out)
		}
	}
}

// statusCells returns the cells of a page's first table of set-ups, by set-up and fault.
func statusCells(t *testing.T, path string) map[[2]string]string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(regexp.MustCompile(`(?m)^\| Set-up .*(\n\|.*)+`).FindString(string(page)), "\n")
	cells := map[[2]string]string{}
	faults := strings.Split(rows[0], "|")
	for _, row := range rows[min(2, len(rows)):] {
		statuses := strings.Split(row, "|")
		for i := 2; i < len(statuses)-1; i++ {
			cells[[2]string{statuses[1], faults[i]}] = statuses[i]
		}
	}
	return cells
}

func TestTheReadmesTableIsPartOfTheMatrix(t *testing.T) {
	short, whole := statusCells(t, "../../README.md"), statusCells(t, "../../docs/safety.md")
	if len(short) == 0 {
		t.Fatal("the README has no table")
	}
	for cell, status := range short {
		if whole[cell] != status {
			t.Errorf("%q is %q in the README and %q in the matrix", cell, status, whole[cell])
		}
	}
}
