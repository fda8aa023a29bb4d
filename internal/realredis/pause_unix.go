//go:build unix

package realredis

import (
	"os"
	"syscall"
)

// Pause freezes a process with SIGSTOP.
func Pause(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func Resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
