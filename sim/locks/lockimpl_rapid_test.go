package locks_test

import (
	"flag"
	"os"
	"testing"

	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/locks"
	"github.com/locksim/locksim/sim/workloads"
)

// With the database's claim on its rows, no plan may break a property or lose an update.
func TestLockimplUnderPlansFromRapid(t *testing.T) {
	// The same few plans each time, unless new ones are asked for.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" && os.Getenv("LOCKSIM_DEEP") == "" {
		_ = seed.Set("1")
		if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
			_ = checks.Value.Set("30")
		}
	}
	for _, lock := range []sim.Lock{locks.Lockimpl(), locks.LockimplFair()} {
		t.Run(lock.Name, sim.Scenario{Lock: lock, Workload: workloads.Counter(), Fence: sim.FenceClaim}.Rapid)
	}
}
