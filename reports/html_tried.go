package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/internal/topologies"
)

// maxCounts bounds a table whose names come from a workload.
const maxCounts = 40

type counted struct {
	Label      string
	N, Percent int // of the highest in its table
}

func (r reportView) Lockless() bool { return r.Summary.lockless() }

// Facts name the set-up that the verdict is about.
func (r reportView) Facts() []labelled {
	c := r.Summary.Scenario
	if c == nil {
		return []labelled{{"Checked", "a recorded history"}}
	}
	kinds := cmp.Or(textual.List(c.Faults), "none")
	if len(c.Faults) == len(c.Topology.Faults()) {
		kinds = fmt.Sprintf("all %d kinds", len(c.Faults))
	}
	facts := []labelled{{"Topology", topologyInWords(c)}, {"Workload", c.Workload}, {"Faults", kinds}}
	if r.Lockless() {
		return facts
	}
	facts = slices.Concat([]labelled{{"Lock", lockName(c)}}, facts, []labelled{{"Lease", c.Lease.String()}, {"Fencing", string(c.Fence)}})
	if c.Acks > 0 {
		facts = append(facts, labelled{"Replica acks", thousands(c.Acks)})
	}
	if c.Idempotent {
		facts = append(facts, labelled{"Idempotency key", "yes"})
	}
	return facts
}

func (r reportView) Figures() []labelled {
	s := r.Summary
	var figures []labelled
	span := "Time covered"
	if s.Scenario != nil {
		span = "Simulated time"
		figures = []labelled{
			{"Runs", thousands(s.Runs)}, {"Run twice, to prove they repeat", thousands(s.Rechecked)}, {"Rounds of work completed", thousands(s.Work)},
		}
	}
	if s.Requests > 0 {
		grant, call := s.costUnits()
		figures = append(figures,
			labelled{"Requests for each " + grant, fmt.Sprintf("%.1f", s.requestsPerGrant())},
			labelled{"Longest " + call, fmt.Sprintf("%.3f s", s.LongestCallSeconds)},
		)
	}
	figures = append(figures, labelled{span, roughly(s.SimulatedSeconds)})
	if r.Lockless() {
		return figures
	}
	return append(figures,
		labelled{"Acquisitions", thousands(s.Acquisitions)},
		labelled{"Time a wanted lock had no holder", fmt.Sprintf("%.1f%%", 100*(1-s.obtainable()))},
	)
}

func roughly(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds >= 2*day:
		return fmt.Sprintf("%.1f days", seconds/day)
	case seconds >= 2*hour:
		return fmt.Sprintf("%.1f hours", seconds/hour)
	case seconds >= 2*minute:
		return fmt.Sprintf("%.1f minutes", seconds/minute)
	}
	return fmt.Sprintf("%.1f seconds", seconds)
}

func (r reportView) Fired() []counted   { return ranked(r.Summary.FaultsFired) }
func (r reportView) Paths() []counted   { return ranked(r.Summary.Paths) }
func (r reportView) Tallies() []counted { return ranked(r.Summary.Tallies) }

func (r reportView) Waits() []counted {
	bounds := waitBounds()
	var rows []counted
	for i, n := range r.Summary.Waits {
		label := fmt.Sprintf("over %v", bounds[len(bounds)-1])
		if i < len(bounds) {
			label = fmt.Sprintf("up to %v", bounds[i])
		}
		rows = append(rows, counted{Label: strings.Replace(label, "m0s", "m", 1), N: n})
	}
	for len(rows) > 0 && rows[len(rows)-1].N == 0 {
		rows = rows[:len(rows)-1]
	}
	return scaled(rows)
}

func ranked[K ~string](of map[K]int) []counted {
	var rows []counted
	for _, name := range slices.Sorted(maps.Keys(of)) {
		rows = append(rows, counted{Label: string(name), N: of[name]})
	}
	slices.SortStableFunc(rows, func(a, b counted) int { return cmp.Compare(b.N, a.N) })
	if len(rows) > maxCounts {
		rest := counted{Label: plural(len(rows)-maxCounts, "other")}
		for _, row := range rows[maxCounts:] {
			rest.N += row.N
		}
		rows = append(rows[:maxCounts], rest)
	}
	return scaled(rows)
}

func scaled(rows []counted) []counted {
	highest := 1
	for _, row := range rows {
		highest = max(highest, row.N)
	}
	for i, row := range rows {
		rows[i].Percent = (100*row.N + highest - 1) / highest
	}
	return rows
}

func (r reportView) Settings() []labelled {
	s, c := r.Summary, r.Summary.Scenario
	settings := []labelled{{"Build", s.Build.String()}}
	if c == nil {
		return settings
	}
	if len(s.Seeds) > 0 {
		seeds := s.Seeds[0].String()
		if len(s.Seeds) > 1 {
			seeds += " and " + plural(len(s.Seeds)-1, "more range")
		}
		settings = append(settings, labelled{"Seeds", seeds})
	}
	if gaps := s.gaps(); len(gaps) > 0 {
		settings = append(settings, labelled{"Not run", describeSeeds(gaps)})
	}
	longest := func(d time.Duration) string {
		if d == 0 {
			return "for a time that varies by seed"
		}
		return "for up to " + d.String()
	}
	callers := labelled{"Callers", fmt.Sprintf("%s with %s each, for %s", plural(c.Clients, "client"), plural(c.Threads, "thread"), plural(c.Rounds, "round"))}
	topology := topologies.Named(c.Topology)
	servers := labelled{"Servers", topology.About(c.Replicas)}
	redis := fmt.Sprintf("min-replicas-to-write %d; persistence: %s", c.MinReplicas, c.Persist)
	if r.Lockless() { // the lease, the fencing and the client's options are then in the handler's code
		settings = append(settings, callers, labelled{"Pace", "they rest " + longest(c.Think)}, servers)
		if topology.IsRedis() {
			settings = append(settings, labelled{"Redis", redis})
		}
		return settings
	}
	settings = append(settings,
		callers,
		labelled{"Pace", fmt.Sprintf("they hold %s, and rest %s", longest(c.Hold), longest(c.Think))},
		labelled{"Data", fmt.Sprintf("in %s; fencing: %s", c.Store, c.Fence)},
		servers,
	)
	if !topology.IsRedis() {
		return append(settings, labelled{"Session", fmt.Sprintf("times out after %v", c.Lease)})
	}
	return append(settings,
		labelled{"Redis", redis + "; a grant waits for " + plural(c.Acks, "replica")},
		labelled{"go-redis", "unmodified, with its default timeouts and retries, and a pool of 20 connections"},
	)
}

func (r reportView) Unmodelled() []string {
	c := r.Summary.Scenario
	if c == nil {
		return nil
	}
	server := topologies.Named(c.Topology).Unmodelled
	const mishaps = "Corrupt data, full disks, overload, and mistakes by operators."
	if strings.HasSuffix(r.Summary.Build.Go, " seeded") {
		return []string{server, mishaps}
	}
	return []string{
		server,
		"A client's clock going wrong. Only servers' clocks jump or drift.",
		"A pause that stops timers. A paused client does no I/O and no work, but its timers still fire.",
		"Races between the goroutines of one process, which the simulator runs a step at a time.",
		mishaps,
	}
}
