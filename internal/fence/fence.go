// Package fence is the rule by which a store turns stale holders away, for simulated and real runs alike.
package fence

// Rule is what a store checks. The zero Rule lets everything through.
type Rule struct {
	Write bool // a write with a token below the highest written is refused
	Claim bool // a read claims the row, and only the latest claimant may write
	Once  bool // a row can be written only once
}

// Guard is what one row remembers.
type Guard struct {
	token    int64 // the highest seen
	claimant int64
	written  bool
}

// Read reports whether an owner, numbered from 1, may read the row. Under Claim it then has the claim.
func (g *Guard) Read(rule Rule, owner, token int64) bool {
	if !rule.Claim || g.claimant == owner {
		return true
	}
	if token <= g.token {
		return false
	}
	g.token, g.claimant = token, owner
	return true
}

// Write reports whether a write with that token is let through, and if so remembers it.
func (g *Guard) Write(rule Rule, token int64) bool {
	if rule.Once && g.written || rule.Write && token < g.token || rule.Claim && (token != g.token || g.claimant == 0) {
		return false
	}
	g.token, g.written = max(g.token, token), true
	return true
}
