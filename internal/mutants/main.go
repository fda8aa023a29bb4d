// Command mutants measures how the simulator does on bugs that nobody chose. It changes lockimpl's Go and Lua mechanically,
// one small thing at a time, and counts the changes that the simulator alone catches.
//
// Run it from the repository's root. Ids of mutants as arguments take the place of the sample.
//
// The usual tools for Go build and run a package's tests once for each mutant, and know no Lua.
// This one builds once, with a switch for each.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the sample")
	size     = flag.Int("size", 300, "mutants in the sample")
	earlier  = flag.String("without", "", "earlier samples to leave out, as `SEED:SIZE`, with commas between")
	survival = flag.Int("runs", 200, "runs that reach a mutant, after which it has survived")
	pool     = flag.Int("pool", 2100, "runs of the unchanged lock, among which those are sought")
	workload = flag.String("workload", "contract", "workload of most runs")
	out      = flag.String("out", "mutants.jsonl", "`file` to which each result is added as it comes")
	resume   = flag.Bool("resume", false, "judge only the mutants that have no result in that file")
	retry    = flag.Bool("retry", false, "like -resume, but also judge again the survivors that are not labelled harmless")
	list     = flag.Bool("list", false, "print the sample, and judge nothing")
	cover    = flag.Bool("coverage", false, "print the share of the lock's statements that the pool reaches, and judge nothing")
	least    = flag.Float64("least", 0, "fail below this `percentage` caught or reached; an unlabelled survivor counts as a gap")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run() error {
	if min(*size, *survival, *pool) < 1 {
		return errors.New("-size, -runs and -pool must be at least 1")
	}
	lock, err := load("lockimpl", nil)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *cover {
		return enough(coverage(os.Stdout, lock, mix(*workload, *pool), dir))
	}
	all, _, err := lock.mutate(nil)
	if err != nil {
		return err
	}
	sample, err := choose(all)
	if err != nil {
		return err
	}
	fmt.Printf("%d of the lock's %d mutants\n\n", len(sample), len(all))
	if !*list {
		return enough(examine(lock, all, sample, dir))
	}
	for _, m := range slices.SortedStableFunc(slices.Values(sample), inSourceOrder) {
		fmt.Printf("%s\t%v\n", m.id, m)
	}
	return nil
}

func choose(all []mutant) ([]mutant, error) {
	if flag.NArg() > 0 {
		return named(all, flag.Args())
	}
	fresh, err := without(all, *earlier)
	sample, _ := draw(fresh, *seed, *size)
	return sample, err
}

func examine(lock *source, all, sample []mutant, dir string) (share float64, err error) {
	labels, err := readLabels(labelsFile)
	if err != nil {
		return 0, err
	}
	for id := range labels {
		if _, gone := named(all, []string{id}); gone != nil {
			log.Printf("%s labels %s, which is no mutant of today's lock", labelsFile, id)
		}
	}
	results := map[string]result{}
	if *resume || *retry {
		if results, err = readResults(*out); err != nil {
			return 0, err
		}
	}
	open := slices.DeleteFunc(slices.Clone(sample), func(m mutant) bool {
		r, known := results[m.id]
		return known && (!*retry || r.Caught != "" || labels[m.id].verdict == harmless)
	})
	if len(open) > 0 {
		var mu sync.Mutex
		done := 0
		err = judge(lock, open, mix(*workload, *pool), *survival, dir, func(r result) error {
			mu.Lock()
			defer mu.Unlock()
			results[r.ID], done = r, done+1
			log.Printf("%d/%d %s: %s", done, len(open), r.fate(), r.Mutant)
			return r.appendTo(*out)
		})
		if err != nil {
			return 0, err
		}
	}
	return report(os.Stdout, sample, results, labels), nil
}

func enough(share float64, err error) error {
	if err == nil && share < *least {
		return fmt.Errorf("%.1f%% is less than %v%%", share, *least)
	}
	return err
}
