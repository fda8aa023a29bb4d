package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestHugeFilesAreRefusedUnread(t *testing.T) {
	u := newUser(t)
	u.write("huge", "")
	u.must(os.Truncate(filepath.Join(u.dir, "huge"), 2<<30)) // a hole, which takes no room
	for args, want := range map[string]string{
		"check huge":            "limit of 1 GiB",
		"check -":               "limit of 1 GiB",
		"merge huge":            "limit of 64 MiB",
		"-replay huge":          "limit of 1 MiB",
		"confirm huge":          "limit of 1 MiB",
		"matrix -page huge":     "limit of 16 MiB",
		"-seed 1 -history huge": "not a history",
	} {
		stdin, err := os.Open(filepath.Join(u.dir, "huge"))
		u.must(err)
		cmd := u.command("simrun " + args)
		cmd.Stdin = stdin
		u.expect(u.start(cmd)(2).stderr, want)
		if used := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; used > 256 {
			t.Errorf("%s took %d MiB", args, used)
		}
		u.must(stdin.Close())
	}
}
