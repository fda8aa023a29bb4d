package worker

import "runtime/debug"

const softMemoryLimit = 160 << 20

// paceCollector slows it down: a run's live heap is a few megabytes, so the default pace would collect several times a run.
func paceCollector() {
	debug.SetGCPercent(600)
	debug.SetMemoryLimit(softMemoryLimit)
}
