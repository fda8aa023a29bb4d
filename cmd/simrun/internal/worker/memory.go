package worker

import "runtime/debug"

const softMemoryLimit = 160 << 20

// ballast counts as live heap but is never touched, so it takes no memory.
var ballast []byte //nolint:unused // the collector reads it

// paceCollector slows it down: a run's live heap is a few megabytes, so the default pace would collect several times a run.
// The room for garbage is mostly a fixed amount. As a high multiple of the live heap, it would follow the largest run so far.
func paceCollector() {
	ballast = make([]byte, 12<<20)
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(softMemoryLimit)
}
