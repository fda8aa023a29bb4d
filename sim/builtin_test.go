package sim_test

import (
	"runtime"
	"testing"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/sim"
)

func TestOnlyForeignCodeCostsCollections(t *testing.T) {
	if seededruntime.Active() {
		t.Skip("processes use no pools on the seeded runtime")
	}
	collections := func(s sim.Scenario) uint32 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustPlay(t, s, sim.Trial{Seed: 1})
		runtime.ReadMemStats(&after)
		return after.NumForcedGC - before.NumForcedGC
	}
	foreignLock, foreignWorkload := standardRun, standardRun
	foreignLock.Lock.Open = func(p *sim.Process) sim.Locker { return standardRun.Lock.Open(p) }
	foreignWorkload.Workload.Start = func(r *sim.Run) { standardRun.Workload.Start(r) }
	if own, lock, workload := collections(standardRun), collections(foreignLock), collections(foreignWorkload); own != 0 || lock != 2 || workload != 2 {
		t.Errorf("forced %d collections for the project's own code, %d for a foreign lock and %d for a foreign workload; want 0, 2 and 2", own, lock, workload)
	}
}
