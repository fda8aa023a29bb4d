package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func (u user) eventually(what string, done func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("%s did not happen", what)
		}
	}
}

// stat returns the fields of /proc/PID/stat that follow the name, or none if the process has ended.
func stat(pid int) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, fields, _ := strings.Cut(string(data), ") "); !strings.HasPrefix(fields, "Z") {
		return strings.Fields(fields)
	}
	return nil
}

// busyWorkers waits until cmd has n workers that have each run for a fifth of a second.
func (u user) busyWorkers(cmd *exec.Cmd, n int) (pids []int) {
	u.Helper()
	u.eventually("the workers' start", func() bool {
		pids = nil
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range all {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			if fields := stat(pid); len(fields) > 11 && fields[1] == strconv.Itoa(cmd.Process.Pid) {
				if ticks, _ := strconv.Atoi(fields[11]); ticks >= 20 {
					pids = append(pids, pid)
				}
			}
		}
		return len(pids) == n
	})
	return pids
}

func TestSignalsLeaveNoWorker(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 3, syscall.SIGTERM: 3, syscall.SIGKILL: -1} {
		u := newUser(t)
		cmd := u.command("simrun -faults none -duration 1h -workers 2 -json -out report")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		wait := u.start(cmd)
		workers, target := u.busyWorkers(cmd, 2), cmd.Process.Pid
		if signal == syscall.SIGINT {
			target = -target // as a terminal sends it
		}
		u.must(syscall.Kill(target, signal))
		got := wait(status)
		u.eventually("the workers' end", func() bool { return len(stat(workers[0]))+len(stat(workers[1])) == 0 })
		if signal == syscall.SIGKILL {
			continue
		}
		if sum := u.parse(got.stdout); !sum.Partial || sum.Runs == 0 || sum.Untrusted > 0 {
			t.Errorf("%v: got %+v", signal, sum)
		}
		u.expect(u.read("report/report.md"), "Partial")
		u.run(3, "simrun merge -json report/summary.json")
	}
}

func TestKilledWorkerLosesNoSeed(t *testing.T) {
	u := newUser(t)
	cmd := u.command("simrun -faults none -duration 1h -workers 1 -json")
	wait := u.start(cmd)
	first := u.busyWorkers(cmd, 1)[0]
	u.must(syscall.Kill(first, syscall.SIGKILL))
	u.eventually("the worker's end", func() bool { return len(stat(first)) == 0 })
	u.busyWorkers(cmd, 1)
	u.must(cmd.Process.Signal(syscall.SIGTERM))
	got := u.parse(wait(3).stdout)
	if want := u.summary(0, fmt.Sprintf("simrun -faults none -seeds %d", got.Runs)); got.Digest != want.Digest || got.Untrusted > 0 {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestCommandWithHostileNameCanBePasted(t *testing.T) {
	u := newUser(t)
	text := u.run(1, "oddlocks -faults none -seed 1 -v").stdout
	paste := exec.Command("sh", "-c", regexp.MustCompile(`As found: +(.*)`).FindStringSubmatch(text)[1]+" -json")
	paste.Dir = u.dir
	u.expect(text, "printf", u.parse(u.start(paste)(1).stdout).Digest.String())
}

// podLog runs a command as a pod does, with stdout and stderr in one log.
func (u user) podLog(line string, drain bool) string {
	u.Helper()
	var log strings.Builder
	cmd := u.command(line)
	cmd.Stdout, cmd.Stderr = &log, &log
	u.must(cmd.Start())
	u.Cleanup(func() { _ = cmd.Process.Kill() })
	if drain {
		u.busyWorkers(cmd, 1)
		u.must(cmd.Process.Signal(syscall.SIGTERM))
	}
	_ = cmd.Wait() // the log is what matters
	return log.String()
}

func TestLogsOfADrainedPodAndItsRetryMerge(t *testing.T) {
	u := newUser(t)
	const pod = "simrun -faults none -topology single -rounds 2 -json -workers 1 -seeds %d -shard %d/2"
	drained := u.podLog(fmt.Sprintf(pod, 1_000_000, 1), true)
	u.expect(drained, "simrun: Partial")
	seeds := 2*u.parse(u.pipe(3, drained, "simrun merge -json").stdout).Runs + 4
	logs := u.podLog(fmt.Sprintf(pod, seeds, 0), false) + drained
	u.expect(u.pipe(3, logs, "simrun merge -json").stderr, "interrupted")
	logs += u.podLog(fmt.Sprintf(pod, seeds, 1), false)
	if got := u.parse(u.pipe(0, logs, "simrun merge -json").stdout); got.Runs != seeds || got.Partial {
		t.Errorf("got %+v, want all of %d seeds", got, seeds)
	}
}
