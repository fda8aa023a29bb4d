package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// childrenOf returns the living children of a process, and whether one of them is stopped.
func childrenOf(parent int) (pids []int, stopped bool) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		if fields := stat(pid); len(fields) > 1 && fields[1] == strconv.Itoa(parent) {
			pids, stopped = append(pids, pid), stopped || fields[0] == "T"
		}
	}
	return pids, stopped
}

// Each signal comes while a client is stopped, and so cannot leave by itself. Signal 0 lets the run finish.
func TestConfirmLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{0: 0, syscall.SIGINT: 3, syscall.SIGTERM: 3, syscall.SIGKILL: -1} {
		u, temp := newUserWithRedis(t), t.TempDir()
		cmd := u.command("simrun confirm " + u.handCase("", onSingle, latePause))
		cmd.Env = append(os.Environ(), "TMPDIR="+temp)
		wait := u.start(cmd)
		var children []int
		u.eventually("the pause", func() (stopped bool) {
			children, stopped = childrenOf(cmd.Process.Pid)
			return stopped
		})
		if len(children) != 3 {
			t.Errorf("want a server and two clients, got processes %v", children)
		}
		u.must(cmd.Process.Signal(signal))
		wait(status)
		gone := func() bool { return !slices.ContainsFunc(children, func(pid int) bool { return len(stat(pid)) > 0 }) }
		if signal == syscall.SIGKILL {
			u.eventually("the children's end", gone)
		} else if files, _ := os.ReadDir(temp); !gone() || len(files) > 0 {
			t.Errorf("%v left some of processes %v, or files %v", signal, children, files)
		}
	}
}
