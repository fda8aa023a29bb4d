package cli

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/internal/topologies"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

func list(known catalog.Catalog, args []string) (int, error) {
	if err := newFlags("simrun list shows the locks, workloads, topologies, faults and properties.\n").parseOnly(args); err != nil {
		return 0, err
	}
	w := tabwriter.NewWriter(os.Stdout, 18, 0, 2, ' ', 0)
	row := func(name, about string) { fmt.Fprintf(w, "  %s\t%s\n", story.Plain(name), story.Plain(about)) }

	fmt.Fprintln(w, "Locks, as in: simrun -lock setnx-ttl -topology single")
	for _, l := range known.Locks {
		row(l.Name, l.About)
		row("", traits(l))
	}
	fmt.Fprintln(w, "\nWorkloads, as in: simrun -workload stock -clients 4 -threads 100 -faults none -seeds 10")
	for _, workload := range known.Workloads {
		row(workload.Name, workload.About)
	}
	fmt.Fprintln(w, "\nTopologies, as in: simrun -topology cluster")
	for _, t := range sim.Topologies() {
		about := topologies.Named(t).About(0)
		lacks := slices.DeleteFunc(faults.Kinds(), func(k faults.Kind) bool { return slices.Contains(t.Faults(), k) })
		if len(lacks) == 0 {
			row(string(t), about)
		} else {
			row(string(t), fmt.Sprintf("%s (no %s)", about, textual.List(lacks)))
		}
	}
	fmt.Fprintln(w, "\nFaults, as in: simrun -faults pause,failover")
	for _, k := range faults.Kinds() {
		row(string(k), k.About())
	}
	fmt.Fprintln(w, "\nProperties, as in: simrun -fence claim -require data")
	for _, p := range model.Properties() {
		row(string(p), p.Meaning())
	}
	fmt.Fprintln(w, "\nStatuses")
	row(string(model.Held), "never violated, and exercised; the only pass")
	row(string(model.Limit), "violated, each time through a fault that such a lock cannot survive")
	row(string(model.Broken), "violated with no such excuse")
	row(string(model.Unknown), "the checker timed out, nothing exercised the property, or a log leaves a doubt")
	row(string(model.Skipped), "does not apply")
	return ExitOK, w.Flush()
}

func traits(l sim.Lock) string {
	runsOn := l.Topologies
	if runsOn == nil {
		runsOn = []sim.Topology{sim.Sentinel, sim.Single, sim.Cluster, sim.Endpoint}
	}
	text := "on " + textual.List(runsOn)
	for _, trait := range []struct {
		has  bool
		name string
	}{{l.Reentrant, "re-enters"}, {l.Renews, "renews"}, {l.Tokens, "tokens"}, {l.Fair, "fair"}, {l.Acks, "acks"}, {l.ReadWrite, "readers"}, {l.Permits > 0, "permits"}} {
		if trait.has {
			text += "; " + trait.name
		}
	}
	return "(" + text + ")"
}
