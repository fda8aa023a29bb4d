package main

import (
	"testing"
)

func TestEveryBugStillAppliesToTheLock(t *testing.T) {
	if len(bugs) < 25 {
		t.Errorf("only %d bugs", len(bugs))
	}
	var all []bug
	for _, e := range exams {
		all = append(all, e.bugs...)
	}
	for _, b := range all {
		if files, err := b.patch("../../lockimpl"); err != nil || len(files) == 0 {
			t.Errorf("%s changes %d files: %v", b.name, len(files), err)
		}
	}
}
