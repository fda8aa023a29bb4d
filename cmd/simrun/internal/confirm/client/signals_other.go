//go:build !unix

package client

import (
	"errors"
	"syscall"
)

// Supported reports whether this system can stop a process and let it go on.
const Supported = false

// Pause needs SIGSTOP.
func (*Process) Pause() error { return errors.ErrUnsupported }

// Resume needs SIGCONT.
func (*Process) Resume() error { return errors.ErrUnsupported }

func attributes() *syscall.SysProcAttr { return nil }
