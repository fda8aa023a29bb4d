package main

import (
	"html"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksim/locksim/cmd/simrun/internal/shell"
)

var (
	commandOnPage     = regexp.MustCompile(`<div class="command"><code>(.*?)</code>`)
	commandInMarkdown = regexp.MustCompile(`(?m)^    (\S.*)`)
	commandInTerminal = regexp.MustCompile(`(?m)^(?:Replay:|  Smallest case:|  As found:| ) +(\S*(?:simrun|oddlocks|go run) .*)`)
)

func commands(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		if pattern == commandOnPage {
			match[1] = html.UnescapeString(match[1])
		}
		found = append(found, match[1])
	}
	return found
}

// paste runs a line in a shell in dir, where only "installed" is on the PATH. It must give a result.
func (u user) paste(dir, line string) string {
	u.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "PATH="+filepath.Join(u.dir, "installed")+":"+os.Getenv("PATH"))
	stdout, _ := cmd.Output() // a finding is no failure here
	if status := cmd.ProcessState.ExitCode(); status > 1 || !strings.Contains(string(stdout), "\nReport: ") {
		u.Fatalf("%s: exit status %d\n%s%s", line, status, stdout, &stderr)
	}
	return string(stdout)
}

// pasteAll makes a report from dir, and runs the commands that it offers: the terminal's there, and the pages' elsewhere.
func (u user) pasteAll(dir, line, report string, each func([]string) []string) {
	u.Helper()
	text := u.paste(dir, line)
	before := u.files(report)
	var onPages []string
	for name, content := range before {
		if strings.HasSuffix(name, ".html") {
			onPages = append(onPages, commands(commandOnPage, content)...)
		}
	}
	onPages = append(onPages, commands(commandInMarkdown, before["report.md"])...)
	inTerminal := commands(commandInTerminal, text)
	if len(onPages)+len(inTerminal) == 0 {
		u.Fatalf("%s offers no command:\n%s", line, text)
	}
	for folder, lines := range map[string][]string{dir: inTerminal, u.TempDir(): onPages} {
		for _, command := range each(slices.Compact(slices.Sorted(slices.Values(lines)))) {
			if out := u.paste(folder, command); strings.Contains(command, " -replay ") {
				u.expect(out, "still there")
			}
		}
	}
	after := u.files(report)
	if maps.DeleteFunc(after, func(name, _ string) bool { return strings.HasPrefix(name, "rerun/") }); !maps.Equal(before, after) {
		u.Errorf("the commands of %s changed its report", line)
	}
}

func every(lines []string) []string { return lines }

// oneReplay is for when only the start of a command is in question.
func oneReplay(lines []string) []string {
	i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, " -replay ") })
	return lines[i : i+1]
}

func (u user) link(program, name string) {
	u.must(os.MkdirAll(filepath.Dir(filepath.Join(u.dir, name)), 0o777))
	u.must(os.Symlink(filepath.Join(bin, program), filepath.Join(u.dir, name)))
}

func TestEveryCommandRunsAsPasted(t *testing.T) {
	u := newUser(t)
	const home = "it's my folder"
	dir := filepath.Join(u.dir, home)
	u.link("simrun", home+"/simrun")
	u.pasteAll(dir, "./"+lossy+" -seeds 20", home+"/simrun-report", every)
	u.pasteAll(dir, "./simrun"+unlocked+" -seed 1 -history ./-run.jsonl -out '-a $b'", home+"/-a $b", every)
	u.pasteAll(dir, "./simrun -replay simrun-report/cases/data.json -out replayed", home+"/replayed", every)
	u.pasteAll(dir, "./simrun check -- -run.jsonl", home+"/simrun-report/check", every)
	u.pasteAll(dir, "./simrun margin"+unlocked+" -faults pause -seeds 2 -out margins", home+"/margins", every)
	u.pasteAll(dir, "./simrun matrix -lock none -seeds 1 -out matrix", home+"/matrix", func(lines []string) []string {
		// The cells' commands differ only in their faults.
		return slices.DeleteFunc(lines, func(line string) bool {
			return !strings.Contains(line, "simrun matrix") && !strings.Contains(line, "pause")
		})
	})
}

func TestCommandsStartTheProgramAsItWasStarted(t *testing.T) {
	u := newUser(t)
	u.link("simrun", "installed/simrun")
	u.link("oddlocks", "own/oddlocks")
	root, err := filepath.Abs("../..")
	u.must(err)
	for _, c := range []struct{ dir, program string }{
		{u.dir, "simrun"},
		{u.dir, "own/oddlocks"},
		{root, "go run ./cmd/simrun"},
		{filepath.Join(root, "cmd/simrun/testdata/oddlocks"), "go run main.go"},
	} {
		u.must(os.RemoveAll(filepath.Join(u.dir, "report")))
		u.pasteAll(c.dir, c.program+unlocked+" -seed 1 -out "+shell.Join(filepath.Join(u.dir, "report")), "report", oneReplay)
		u.expect(u.read("report/report.md"), " && "+strings.TrimSuffix(c.program, "main.go"))
	}
}

func TestTerminalGivesVerdictFixAndReplayFirst(t *testing.T) {
	u := newUser(t)
	text := u.run(0, lossy+" -seeds 20").stdout
	top := regexp.MustCompile(`^This set-up can lose data.*\n\nRemedy for data: .*\n((Remedy for |  ).*\n)+Replay: .*-replay simrun-report/cases/data.json`)
	if !top.MatchString(text) || strings.Contains(text, "digest") || strings.Contains(text, "rare paths") {
		t.Errorf("got:\n%s", text)
	}
	u.expect(u.run(0, "simrun -faults none -seeds 2 -v").stdout, "digest", "rare paths")
}
