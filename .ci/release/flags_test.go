package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	subcommandLine = regexp.MustCompile(`(?m)^  simrun ([a-z]+)`)
	flagLine       = regexp.MustCompile(`(?m)^  (-[a-z-]+) (\S*) +(.*)$`)
	keywordList    = regexp.MustCompile(`: ([a-z-]+(?:, [a-z-]+)+)$`)
	listedName     = regexp.MustCompile(`^  (\S+)`)
)

// Each flag that a release's help shows is given to today's simrun, with each keyword that the help allows.
func TestSubcommandsAndFlags(t *testing.T) {
	eachRelease(t, func(t *testing.T, release version) {
		dir, released := t.TempDir(), release.simrun(t)
		commands := [][]string{nil, {"help"}}
		for _, match := range subcommandLine.FindAllStringSubmatch(run(t, dir, released, "-h"), -1) {
			commands = append(commands, match[1:])
		}
		var lines [][]string
		for _, command := range commands {
			lines = append(lines, command)
			if slices.Contains(command, "help") {
				continue
			}
			for _, match := range flagLine.FindAllStringSubmatch(run(t, dir, released, append(command, "-h")...), -1) {
				for _, use := range usesOf(match[1], match[2], match[3]) {
					lines = append(lines, slices.Concat(command, []string{use}))
				}
			}
		}
		for _, known := range []string{"merge -require=data", "-faults=reshard", "matrix -check"} {
			if !slices.ContainsFunc(lines, func(line []string) bool { return strings.Join(line, " ") == known }) {
				t.Fatalf("the release's help was misread: %q is not among %q", known, lines)
			}
		}
		for _, line := range lines {
			// -h stops the command once the flags before it are accepted. The last flag stops one that takes -h for a value.
			args := slices.Concat(line, []string{"-h", "-no-such-flag"})
			if got := try(t, dir, today.simrun(t), args...); got.status != 0 {
				run(t, dir, released, args...) // or else the fault is this test's
				t.Errorf("simrun %s is no longer accepted: %s", strings.Join(line, " "), got.stderr)
			}
		}
	})
}

func usesOf(flag, placeholder, usage string) (uses []string) {
	if placeholder == "" {
		return []string{flag}
	}
	samples := map[string][]string{
		"N": {"2"}, "D": {"1.5s"}, "F": {"0.5"}, "I/N": {"0/2"}, "FILE": {"file"}, "DIR": {"dir"},
		"NAME": {"lockimpl"}, "KINDS": {"all", "none", "pause,crash"}, "LIST": {"data,tokens"},
	}
	values := samples[placeholder]
	if flag == "-workload" {
		values = []string{"counter"}
	}
	if match := keywordList.FindStringSubmatch(usage); match != nil {
		values = append(values, strings.Split(match[1], ", ")...)
	}
	if values == nil {
		values = []string{placeholder}
	}
	for _, value := range values {
		uses = append(uses, flag+"="+value)
	}
	return uses
}

// Locks and workloads are named in commands and in stored files.
func TestListedNames(t *testing.T) {
	names := func(t *testing.T, v version) (names []string) {
		section := ""
		for line := range strings.Lines(run(t, t.TempDir(), v.simrun(t), "list")) {
			if match := listedName.FindStringSubmatch(line); match != nil {
				names = append(names, section+": "+match[1])
			} else if line[0] > ' ' {
				section, _, _ = strings.Cut(strings.TrimSpace(line), ",")
			}
		}
		return names
	}
	current := names(t, today)
	eachRelease(t, func(t *testing.T, release version) {
		released := names(t, release)
		if !slices.Contains(released, "Locks: lockimpl") {
			t.Fatalf("the release's list was misread: %q", released)
		}
		for _, name := range released {
			if !slices.Contains(current, name) {
				t.Errorf("simrun list no longer has %q", name)
			}
		}
	})
}
