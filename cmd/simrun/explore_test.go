package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
)

const smallSearch = "simrun explore -topology single -faults evict,drop -hold 1s -schedules 1"

func TestExploreDependsOnNeitherWorkersNorShards(t *testing.T) {
	u := newUser(t)
	text := u.run(0, smallSearch+" -workers 1 -out merged").stdout
	u.expect(text, `A single fault can lose data: evict at "`, "Where a single fault hurts", "holds of", "a plain lock")
	u.must(os.Rename(filepath.Join(u.dir, "merged"), filepath.Join(u.dir, "one")))
	var shards string
	for i := range 3 {
		shard := u.run(0, fmt.Sprintf("%s -workers 3 -json -require liveness -shard %d/3", smallSearch, i)).stdout
		if u.expect(shard, "claims nothing"); u.parse(shard).Explored.Complete || strings.Contains(shard, `"liveness":{"status":"held"`) {
			t.Errorf("shard %d is complete by itself", i)
		}
		if shards += shard; i == 1 {
			partial := u.pipe(3, shards, "simrun merge -json")
			u.expect(partial.stdout, "claims nothing", `"complete":false`)
			if u.parse(partial.stdout).Properties[model.Liveness].Status != model.Unknown {
				t.Errorf("two shards of three hold something: %s", partial.stdout)
			}
		}
	}
	u.pipe(0, strings.ReplaceAll(shards, `"kind":"evict"`, `"kind":"Evict"`), "simrun merge -out merged")
	one, merged := u.files("one"), u.files("merged")
	for name := range one {
		if one[name] != merged[name] {
			t.Errorf("%s differs:\n%.3000s\n%.3000s", name, one[name], merged[name])
		}
	}
	u.expect(one["summary.json"], `"depth": 1`, `"complete": true`)
	u.expect(one["index.html"], "Where a single fault hurts", "The bounds of the search")
	u.expect(one["report.md"], "| Step | drop | evict |", "explore -depth 1 -topology single -faults drop,evict -hold 1s -schedules 1")
	u.run(1, "simrun -json -require data -replay one/cases/data.json")

	u.expect(u.pipe(2, shards+firstLine(shards), "simrun merge").stderr, "counted twice")
	u.expect(u.pipe(2, shards, "simrun merge - one/summary.json").stderr, "counted twice")
	u.expect(u.pipe(2, strings.Replace(shards, `"depth":1`, `"depth":2`, 1), "simrun merge").stderr, "its depth is 1")
	u.expect(u.pipe(2, regexp.MustCompile(`"findings":\[.*\],"cells"`).ReplaceAllString(shards, `"findings":[],"cells"`), "simrun merge").stderr, "no finding")
	alone := regexp.MustCompile(`"shards":{[^}]*},`).ReplaceAllString(firstLine(shards), "")
	u.expect(u.pipe(2, alone, "simrun merge").stderr, "complete is false")
	sweep := u.run(0, "simrun -json -topology single -faults evict,drop -hold 1s -clients 2 -rounds 1 -seeds 3").stdout
	u.expect(u.pipe(2, shards+sweep, "simrun merge").stderr, "it is of a sweep")
}

func TestExploreClaimsOnlyWhatItCompleted(t *testing.T) {
	u := newUser(t)
	const safe = "simrun explore -topology single -faults drop -hold 1s -schedules 1 -require data"
	if got := u.summary(0, safe); !got.Explored.Complete || !regexp.MustCompile(`^No single fault, at any of these \d+ points, loses data.* tried drop\.$`).MatchString(got.Verdict) {
		t.Errorf("complete: %v; %s", got.Explored.Complete, got.Verdict)
	}
	got := u.summary(3, safe+" -depth 3 -duration 1ms")
	if got.Explored.Complete || got.Properties[model.Data].Status != model.Unknown || !strings.HasPrefix(got.Verdict, "The search was cut short, so it claims nothing.") {
		t.Errorf("complete: %v; %s", got.Explored.Complete, got.Verdict)
	}
	u.run(3, "simrun explore -schedules 5 -duration 1ns -out early")
	u.expect(u.read("early/report.md"), "explore -depth 1 -schedules 5")
	u.expect(u.summary(1, "simrun explore -lock none -faults none").Verdict, "Data is lost with no fault at all.", "Broken")
	u.expect(u.run(2, "simrun explore -depth 6").stderr, "the limit is 5")
	u.expect(u.run(2, "simrun explore -seeds 5").stderr, "-seeds")
}

// Some workloads act otherwise when no fault is planned, and some revise their earlier events.
func TestExploreCompletesOnUnusualWorkloads(t *testing.T) {
	u := newUser(t)
	for _, workload := range []string{"contract", "once"} {
		if got := u.summary(0, "simrun explore -topology single -faults crash -schedules 1 -hold 1ms -lease 1s -workload "+workload); !got.Explored.Complete {
			t.Errorf("%s: %s", workload, got.Verdict)
		}
	}
}
