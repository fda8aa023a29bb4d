//go:build unix && !linux

package client

import "syscall"

// attributes keep the terminal's signals from the process.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
