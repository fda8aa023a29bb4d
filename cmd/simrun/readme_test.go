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
