//go:build unix

package client

import (
	"errors"
	"syscall"
)

// Supported reports whether this system can stop a process and let it go on.
const Supported = true

// Pause stops the process with SIGSTOP, and returns once every thread of it has stopped.
// The process must not be paused already.
func (p *Process) Pause() error {
	err := p.cmd.Process.Signal(syscall.SIGSTOP)
	for again := err == nil; again; again = errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.cmd.Process.Pid, new(syscall.WaitStatus), syscall.WUNTRACED, nil)
	}
	return err
}

// Resume lets the process go on.
func (p *Process) Resume() error { return p.cmd.Process.Signal(syscall.SIGCONT) }
