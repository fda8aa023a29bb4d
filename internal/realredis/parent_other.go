//go:build !linux

package realredis

import "os/exec"

func dieWithParent(*exec.Cmd) {}
