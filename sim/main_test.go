package sim_test

import (
	"flag"
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// A run has a small heap, so the default pace would collect several times in each. The benchmarks keep it, as a user's tests do.
	if flag.Parse(); !*measure {
		debug.SetGCPercent(600)
	}
	m.Run()
}

// sweepLength is quick in a plain run, and deep with LOCKSIM_DEEP set.
func sweepLength(quick, deep int) int {
	if os.Getenv("LOCKSIM_DEEP") != "" {
		return deep
	}
	return quick
}
