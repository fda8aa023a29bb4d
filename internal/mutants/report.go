package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
)

// report prints every survivor and the counts. It returns the percentage caught of the mutants
// that break a promise, with every unlabelled survivor taken to break one.
func report(w io.Writer, sample []mutant, results map[string]result, labels map[string]label) float64 {
	caught, unreached := 0, 0
	catches, verdicts := map[string]int{}, map[string]int{}
	for _, m := range slices.SortedStableFunc(slices.Values(sample), inSourceOrder) {
		r := results[m.id]
		l, labelled := labels[m.id]
		if r.Caught != "" {
			caught++
			catches[r.Caught]++
			if l.verdict == harmless {
				fmt.Fprintf(w, "%s\n\t%v\n\t%s, so its label or the catch is wrong: %s\n", m.id, m, r.fate(), r.Flags)
			}
			continue
		}
		if r.Runs == 0 {
			unreached++
		}
		verdicts[l.verdict]++
		verdict := "unlabelled"
		if labelled {
			verdict = l.verdict + ": " + l.reason
		}
		fmt.Fprintf(w, "%s\n\t%v\n\t%s; %s\n", m.id, m, r.fate(), verdict)
	}
	fmt.Fprintf(w, "\n%d judged, %d caught\n", len(sample), caught)
	for _, how := range slices.Sorted(maps.Keys(catches)) {
		fmt.Fprintf(w, "\t%d %s\n", catches[how], how)
	}
	gaps, unlabelled := verdicts[gap], verdicts[""]
	fmt.Fprintf(w, "%d survived, of which no run reached %d\n\t%d harmless\n\t%d gaps\n\t%d unlabelled\n",
		len(sample)-caught, unreached, verdicts[harmless], gaps, unlabelled)
	fmt.Fprintf(w, "Caught of those that break a promise: %d of %d, %.1f%%\n", caught, caught+gaps, percent(caught, caught+gaps))
	worst := percent(caught, caught+gaps+unlabelled)
	if unlabelled > 0 {
		fmt.Fprintf(w, "If every unlabelled survivor breaks one: %.1f%%\n", worst)
	}
	return worst
}

func inSourceOrder(a, b mutant) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line))
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
