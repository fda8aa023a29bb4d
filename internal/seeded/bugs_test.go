package main

import (
	"slices"
	"testing"
)

func TestEveryBugStillAppliesToTheLock(t *testing.T) {
	if len(bugs) < 25 {
		t.Errorf("only %d bugs", len(bugs))
	}
	for _, b := range slices.Concat(bugs, subtleBugs) {
		if files, err := b.patch("../../lockimpl"); err != nil || len(files) == 0 {
			t.Errorf("%s changes %d files: %v", b.name, len(files), err)
		}
	}
}
