package client

import "syscall"

// attributes keep the terminal's signals from the process, and kill it with its parent even while it is stopped.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
