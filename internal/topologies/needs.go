package topologies

// Need is what the servers must have for a kind of fault to happen to them. The zero Need is nothing.
type Need int

// The needs.
const (
	NeedsRedis   Need = iota + 1
	NeedsStandby      // a server that can take over from another
	NeedsSlots
)

// NeedOf has each kind of fault's need, by the kind's name. Package faults fills it from its table, which it does not export.
var NeedOf = map[string]Need{}
