package locks_test

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(600) // a run has a small heap, so the default pace would collect several times in each
	m.Run()
}
