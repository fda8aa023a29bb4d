package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/reports"
	"github.com/locksim/locksim/sim"
)

const maxWorkers = 1024

// flags is a flag set of our own, since rapid and testing put theirs in the global one.
type flags struct {
	*flag.FlagSet
	intro string
	// order keeps the flags in their groups for -h, with "" between groups.
	order []string
}

func newFlags(intro string) *flags {
	f := &flags{FlagSet: flag.NewFlagSet("simrun", flag.ContinueOnError), intro: intro}
	f.SetOutput(io.Discard)
	return f
}

// parse reads flags wherever they stand, and returns the other arguments.
func (f *flags) parse(args []string) (rest []string, err error) {
	for {
		if err := f.Parse(args); errors.Is(err, flag.ErrHelp) {
			f.help()
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w\nrun with -h to see the flags", err)
		}
		if f.NArg() == 0 {
			return rest, nil
		}
		rest, args = append(rest, f.Arg(0)), f.Args()[1:]
	}
}

// parseOnly is parse for a command that takes nothing but flags.
func (f *flags) parseOnly(args []string) error {
	rest, err := f.parse(args)
	if len(rest) > 0 {
		return fmt.Errorf("unexpected argument %q: a subcommand comes first, and a list has commas but no spaces", rest[0])
	}
	return err
}

func (f *flags) help() {
	fmt.Print(f.intro)
	for _, name := range f.order {
		if name == "" {
			fmt.Println()
			continue
		}
		value, usage := flag.UnquoteUsage(f.Lookup(name))
		fmt.Printf("  %-19s %s\n", "-"+name+" "+value, strings.ReplaceAll(usage, "`", ""))
	}
}

// given returns the first of the names that is on the command line.
func (f *flags) given(names ...string) (found string) {
	f.Visit(func(set *flag.Flag) {
		if found == "" && slices.Contains(names, set.Name) {
			found = set.Name
		}
	})
	return found
}

func (f *flags) group() { f.order = append(f.order, "") }

func (f *flags) add(name, usage string, set func(string) error) {
	f.order = append(f.order, name)
	f.Func(name, usage, set)
}

func (f *flags) toggle(into *bool, name, usage string) {
	f.order = append(f.order, name)
	f.BoolVar(into, name, false, usage)
}

func (f *flags) text(into *string, name, usage string) {
	f.add(name, usage, func(value string) error {
		if *into = value; value == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}

func keyword[S ~string](f *flags, into *S, name, usage string, allowed ...S) {
	f.add(name, usage+": "+textual.List(allowed), func(value string) error {
		*into = textual.Fold(S(value))
		return textual.OneOf(name, *into, allowed)
	})
}

func number[N int | uint64](f *flags, into *N, name string, least, most N, usage string) {
	f.add(name, usage, func(value string) error {
		n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		switch {
		case err == nil && n > uint64(most), errors.Is(err, strconv.ErrRange):
			return fmt.Errorf("the limit is %d", most)
		case err != nil || n < uint64(least):
			return fmt.Errorf("want a whole number of %d or more", least)
		}
		*into = N(n)
		return nil
	})
}

func (f *flags) duration(into *time.Duration, name, usage string) {
	f.add(name, usage, func(value string) (err error) {
		if *into, err = time.ParseDuration(textual.Fold(value)); err != nil || *into <= 0 {
			return errors.New("want a time above zero with a unit, such as 1ms, 1.5s or 10m")
		}
		return nil
	})
}

// keywords reads a list with commas, and returns it in the order of allowed.
func keywords[S ~string](what, list string, allowed []S) ([]S, error) {
	var chosen []S
	for word := range strings.SplitSeq(list, ",") {
		chosen = append(chosen, textual.Fold(S(word)))
		if err := textual.OneOf(what, chosen[len(chosen)-1], allowed); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(allowed), func(s S) bool { return !slices.Contains(chosen, s) }), nil
}

// scenario adds the flags that describe a scenario, and returns their names too.
func (f *flags) scenario(known catalog.Catalog) (*sim.Settings, []string) {
	s := &sim.Settings{Lock: known.Locks[0].Name, Workload: known.Workloads[0].Name}
	f.group()
	first := len(f.order)
	f.text(&s.Lock, "lock", fmt.Sprintf("the lock to test, by its `NAME` in \"simrun list\" (%s)", story.Plain(s.Lock)))
	keyword(f, &s.Topology, "topology", "the `KIND` of servers (sentinel, if the lock can use it)", sim.Topologies()...)
	number(f, &s.Replicas, "replicas", 0, math.MaxInt32, "each primary has `N` replicas, from 1 to 5 (0 stands for 2, or 1 in a cluster)")
	f.duration(&s.FailoverTimeout, "failover-timeout", "a failed primary is replaced after `D`; planned failovers stay quick (varies by seed)")
	f.toggle(&s.OneSlot, "one-slot", "the endpoint keeps each script and command to one hash slot")
	f.toggle(&s.NoWait, "no-wait", "the endpoint refuses WAIT")
	f.text(&s.Workload, "workload", fmt.Sprintf("the code that uses the lock, by `NAME` (%s)", story.Plain(s.Workload)))
	f.add("faults", "all, none, or `KINDS` with commas (all): "+textual.List(faults.Kinds()), func(value string) (err error) {
		switch textual.Fold(value) {
		case "all":
			s.Faults = nil
		case "none":
			s.Faults = []faults.Kind{}
		default:
			if s.Faults, err = keywords("fault", value, faults.Kinds()); err != nil {
				err = fmt.Errorf("%w; or give all or none alone", err)
			}
		}
		return err
	})
	keyword(f, &s.Fence, "fence", "the database's fencing `MODE` (none)", sim.FenceNone, sim.FenceWrite, sim.FenceClaim)
	keyword(f, &s.Store, "store", "`WHERE` the shared data lives (db)", sim.InDatabase, sim.InRedis)
	f.toggle(&s.Idempotent, "idempotent", "the payment gateway takes an idempotency key")
	number(f, &s.Acks, "acks", 0, math.MaxInt32, "`N` replicas must acknowledge a grant or renewal (0)")
	number(f, &s.MinReplicas, "min-replicas", 0, math.MaxInt32, "set Redis's min-replicas-to-write to `N` (0)")
	keyword(f, &s.Persist, "persist", "`WHAT` a restart keeps (any, which varies by seed)", sim.PersistAny, sim.PersistNone, sim.PersistEverysec, sim.PersistAlways)
	f.duration(&s.Lease, "lease", "the lease is `D` long (30s)")
	f.duration(&s.Hold, "hold", "a critical section takes up to `D` (varies by seed)")
	f.duration(&s.Think, "think", "the gap between two is up to `D` (varies by seed)")
	number(f, &s.Clients, "clients", 1, math.MaxInt32, "`N` processes (the workload's default, or 2 in a search)")
	number(f, &s.Threads, "threads", 1, math.MaxInt32, "`N` goroutines in each process")
	number(f, &s.Rounds, "rounds", 1, math.MaxInt32, "`N` acquisitions by each goroutine")
	return s, slices.Clone(f.order[first:])
}

func (f *flags) workers() *int {
	n := min(runtime.GOMAXPROCS(0), maxWorkers)
	number(f, &n, "workers", 1, maxWorkers, "`N` worker processes (all cores)")
	return &n
}

func (f *flags) require() *[]model.Property {
	var required []model.Property
	f.add("require", "a limit on a property in this `LIST` is a failure: "+textual.List(model.Properties()), func(value string) error {
		more, err := keywords("property", value, model.Properties())
		required = append(required, more...)
		return err
	})
	return &required
}

// refuseSkipped is the error for requiring what can never hold.
func refuseSkipped(required []model.Property, sum reports.Summary) error {
	applicable := slices.DeleteFunc(model.Properties(), func(p model.Property) bool { return sum.Properties[p].Status == model.Skipped })
	for _, p := range required {
		if !slices.Contains(applicable, p) {
			return fmt.Errorf("-require %s: it is skipped here (%s); allowed: %s", p, sum.Detail(p), textual.List(applicable))
		}
	}
	return nil
}
