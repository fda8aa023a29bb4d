package sim

// Workload is the code that uses the lock, with its fakes and its invariant.
type Workload struct {
	Name  string
	About string // one line, for lists

	// Defaults for the scenario. Left at zero, they are 3 clients, 1 thread and 5 rounds.
	Clients, Threads, Rounds int

	// TestsLock says that its data is there to test the lock, so that a test passes
	// if the data is wrong only where a fault excuses the lock.
	TestsLock bool

	// OwnLock, if set, names the lock that the workload calls by itself, and not through [Thread]. The scenario can have no other.
	OwnLock string
	// ForLock, if set, names the only lock that it can test through [Thread].
	ForLock string

	// Start is called as each run begins. It creates that run's state, and calls Run.Serve and Run.Invariant.
	Start func(run *Run)
}
