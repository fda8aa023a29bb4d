// Package audited holds what an audit of a live Redis found, as a summary stores it.
//
// Users reach these types through reports.Summary. So their fields stay for ever, and they have no methods.
package audited

// Audit is the result of "simrun audit".
type Audit struct {
	Deployment string `json:"deployment"`
	// Risks lose locks needlessly, or keep the lock from running. Unknown are the facts that could hide another.
	Risks   []Risk    `json:"risks"`
	Unknown []Unknown `json:"unknown"`
	// Remains is what can lose data once every risk is gone.
	Remains *Risk `json:"remains,omitempty"`

	Facts    []Fact   `json:"facts"`
	RuledOut []Fact   `json:"ruled_out"` // kinds of fault, each with the reason
	Notes    []string `json:"notes,omitempty"`
	Command  string   `json:"command"` // sweeps the scenario, on any machine
}

// Risk is a way to lose a lock or data.
type Risk struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Case   string `json:"case,omitempty"` // the file that shows it, from the report's folder
	Change Change `json:"change"`
}

// The names of risks.
const (
	Eviction  = "eviction"
	Failover  = "failover"
	Restart   = "restart"
	Clocks    = "clocks"
	Primaries = "primaries"
	CannotRun = "cannot-run"
	Lease     = "lease" // only ever what remains
)

// Change takes a risk away.
type Change struct {
	Lines []string `json:"lines,omitempty"` // to paste
	How   string   `json:"how"`
	Cost  string   `json:"cost,omitempty"`
	// Proof is nil if no sweep verified the change, and Unverified then says why.
	Proof      *Proof `json:"proof,omitempty"`
	Unverified string `json:"unverified,omitempty"`
}

// Proof is two sweeps of the same seeds. The one with the change had no violation of the kind that it is for.
type Proof struct {
	Property string `json:"property"`
	Cause    string `json:"cause,omitempty"`  // absent for any cause
	Method   string `json:"method,omitempty"` // how the simulator stands in for the change, if it has no such setting
	Runs     int    `json:"runs"`
	With     Side   `json:"with"`
	Without  Side   `json:"without"`
}

// Side is one sweep of a proof.
type Side struct {
	Violations       int     `json:"violations"`
	Work             int     `json:"work"`
	RequestsPerGrant float64 `json:"requests_per_grant"`
	Command          string  `json:"command"`
}

// Unknown is a decisive fact that could not be read.
type Unknown struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Flag   string `json:"flag"` // supplies it
}

// Fact is something that was read, or supplied by a flag.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
