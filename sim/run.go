package sim

// Run is one run of a scenario, as its workload sees it.
type Run struct{}

// Process is one client process.
type Process struct{}
