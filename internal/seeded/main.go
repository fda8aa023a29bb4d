// Command seeded measures what the testbed catches. It applies each of a list of bugs to
// lockimpl with the compiler's -overlay, runs the same sweeps on each, and prints a table.
//
// Run it from the repository's root. Names of bugs as arguments limit it to those.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/overlay"
	"github.com/locksim/locksim/internal/probe"
	"github.com/locksim/locksim/internal/seededruntime/patch"
)

type sweep struct {
	name string
	run  probe.Run
}

// exam is some bugs, and the runtime and sweeps that must catch them.
type exam struct {
	bugs      []bug
	goCommand func(args ...string) (*exec.Cmd, error)
	sweeps    []sweep
}

var exams = []exam{
	{bugs, overlay.Stock, sweeps},
	{readWriteBugs, overlay.Stock, contractOf("lockimpl-rw")},
	{semaphoreBugs, overlay.Stock, contractOf("lockimpl-semaphore")},
	{multiBugs, overlay.Stock, contractOf("lockimpl-multi")},
	{handOverBugs, overlay.Stock, append(contractOf("lockimpl-fair"), sweep{"fair, acks", probe.Run{
		Lock: "lockimpl-fair", Workload: "counter", Acks: 2, Faults: []faults.Kind{faults.Failover, faults.Partition},
	}})},
	{clientClockBugs, patch.Command, []sweep{
		{"seeded, skew", probe.Run{Lock: "lockimpl-semaphore", Workload: "counter", Topology: "single", Faults: []faults.Kind{faults.Skew}}},
	}},
	{subtleBugs, patch.Command, []sweep{
		{"seeded contract", probe.Run{Lock: "lockimpl", Workload: "contract"}},
		{"seeded, short holds", probe.Run{Lock: "lockimpl", Workload: "counter", Topology: "single", Threads: 2, Rounds: 3, Hold: 2 * time.Millisecond}},
		{"seeded, no faults", probe.Run{Lock: "lockimpl", Workload: "counter", Topology: "single", Faults: []faults.Kind{}, Clients: 2, Rounds: 10, Hold: time.Millisecond}},
	}},
}

func contractOf(lock string) []sweep {
	return []sweep{{lock, probe.Run{Lock: lock, Workload: "contract", Lease: 6 * time.Second}}}
}

var sweeps = []sweep{
	{"plain", probe.Run{Lock: "lockimpl", Workload: "counter", Topology: "single", Threads: 2, Rounds: 3}},
	{"fair", probe.Run{Lock: "lockimpl-fair", Workload: "counter", Topology: "single", Rounds: 3}},
	{"cluster", probe.Run{Lock: "lockimpl", Workload: "orders", Topology: "cluster"}},
	{"acks", probe.Run{Lock: "lockimpl", Workload: "counter", Acks: 2, Faults: []faults.Kind{faults.Failover, faults.Partition}}},
	{"contract", probe.Run{Lock: "lockimpl", Workload: "contract"}},
	{"fair contract", probe.Run{Lock: "lockimpl-fair", Workload: "contract", Topology: "cluster"}},
}

func main() {
	seeds := flag.Int("seeds", 2000, "seeds of each sweep, after which a bug has survived")
	flag.Parse()
	if err := run(*seeds, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "seeded:", err)
		os.Exit(1)
	}
}

// catch is where a bug was first caught. Seed is 0 if it never was.
type catch struct {
	Seed            int
	Property, Sweep string
}

func run(seeds int, names []string) error {
	known := 0
	for i := range exams {
		exams[i].bugs = slices.DeleteFunc(exams[i].bugs, func(b bug) bool { return len(names) > 0 && !slices.Contains(names, b.name) })
		known += len(exams[i].bugs)
	}
	if known < len(names) {
		return fmt.Errorf("not all of %q are bugs in the list", names)
	}
	fmt.Print("| Bug | Broken property | Sweep | Seeds |\n|---|---|---|---:|\n")
	var err error
	for _, e := range exams {
		if len(e.bugs) > 0 {
			err = errors.Join(err, e.hold(seeds))
		}
	}
	return err
}

func (e exam) hold(seeds int) error {
	chosen, sweeps := e.bugs, e.sweeps
	catches := make([]catch, len(chosen))
	err := probe.Each(len(chosen), func(i int) error {
		return e.with(chosen[i], func(program string) error {
			outcomes, caught, err := probe.Play(program, e.runs(seeds))
			if last := len(outcomes) - 1; caught {
				catches[i] = catch{last/len(sweeps) + 1, outcomes[last].Caught, sweeps[last%len(sweeps)].name}
			}
			fmt.Fprintf(os.Stderr, "%s: %+v\n", chosen[i].name, catches[i])
			return err
		})
	})
	if err != nil {
		return err
	}
	survivors, furthest := printTable(chosen, catches, seeds)
	err = e.with(bug{name: "no bug"}, func(program string) error {
		_, err := probe.Control(program, e.runs(furthest))
		return err
	})
	if err == nil && survivors > 0 {
		return fmt.Errorf("%d of %d bugs survived", survivors, len(chosen))
	}
	return err
}

// runs takes a seed of each sweep at a time.
func (e exam) runs(seeds int) (all []probe.Run) {
	for seed := range seeds {
		for _, sweep := range e.sweeps {
			sweep.run.Seed = uint64(seed + 1)
			all = append(all, sweep.run)
		}
	}
	return all
}

func printTable(chosen []bug, catches []catch, seeds int) (survivors, furthest int) {
	for i, c := range catches {
		if furthest = max(furthest, c.Seed); c.Seed == 0 {
			survivors++
			fmt.Printf("| %s | **survived** | | over %d |\n", chosen[i].what, seeds)
		} else {
			fmt.Printf("| %s | `%s` | %s | %d |\n", chosen[i].what, c.Property, c.Sweep, c.Seed)
		}
	}
	return survivors, furthest
}

// patch returns the files that b changes, by their path under dir.
func (b bug) patch(dir string) (overlay.Files, error) {
	files := overlay.Files{}
	for _, e := range b.edits {
		if err := files.Replace(filepath.Join(dir, e.file), e.old, e.new); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// with builds a player that has the bug, for use.
func (e exam) with(b bug, use func(program string) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", b.name, err)
		}
	}()
	files, err := b.patch("lockimpl")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "seeded")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Debug information and inlining for go-redis's many methods are most of the build's time.
	program, err := files.BuildWith(e.goCommand, dir, probe.Player, "-gcflags=./...=-dwarf=false -l")
	if err != nil {
		return err
	}
	return use(program)
}
