package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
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
		out := u.run(0, command[1]).stdout
		if strings.Contains(command[1], "-seed ") && !strings.Contains(out, "Violation at") {
			t.Errorf("%s tells of no violation:\n%s", command[1], out)
		}
	}
}
