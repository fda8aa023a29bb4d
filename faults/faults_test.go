package faults_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/locksim/locksim/faults"
)

var space = faults.Space{Kinds: faults.Kinds(), Clients: 3, Servers: 3, Acquisitions: 15, Span: time.Minute, Lease: 30 * time.Second}

func Example() {
	loseSecondRenewal := faults.Plan{{Kind: faults.Drop, Mode: faults.Reply, Moment: faults.Renewed, Nth: 2}}
	text, _ := json.Marshal(loseSecondRenewal)
	fmt.Println(string(text), loseSecondRenewal.Validate())
	// Output: [{"kind":"drop","mode":"reply","moment":"renewed","nth":2}] <nil>
}

func ExampleDraw() {
	plan := faults.Draw(7, faults.Space{Kinds: []faults.Kind{faults.Pause}, Clients: 2, Servers: 1, Acquisitions: 10, Span: time.Minute, Lease: 30 * time.Second})
	fmt.Println(plan[0].Kind)
	// Output: pause
}

func TestDrawnPlansAreValidAndUseEveryKindModeAndMoment(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(4000) {
		plan := faults.Draw(seed, space)
		if err := plan.Validate(); err != nil || len(plan) == 0 {
			t.Fatalf("seed %d: %d faults, error %v", seed, len(plan), err)
		}
		if !reflect.DeepEqual(plan, faults.Draw(seed, space)) {
			t.Fatalf("seed %d draws two plans", seed)
		}
		for _, f := range plan {
			seen[string(f.Kind)+string(f.Mode)], seen[string(f.Kind)+string(f.Moment)] = true, true
		}
	}
	for _, kind := range faults.Kinds() {
		for _, mode := range kind.Modes() {
			if !seen[string(kind)+string(mode)] {
				t.Errorf("no %s in mode %s", kind, mode)
			}
		}
		for _, moment := range faults.Moments() {
			if !seen[string(kind)+string(moment)] {
				t.Errorf("no %s at moment %s", kind, moment)
			}
		}
	}
}

func TestDrawKeepsToItsKinds(t *testing.T) {
	narrow := space
	narrow.Kinds = []faults.Kind{faults.Pause, faults.Clock}
	for seed := range uint64(200) {
		for _, f := range faults.Draw(seed, narrow) {
			if !slices.Contains(narrow.Kinds, f.Kind) {
				t.Fatalf("seed %d draws a %s", seed, f.Kind)
			}
		}
	}
	narrow.Kinds = nil
	if plan := faults.Draw(1, narrow); plan == nil || len(plan) > 0 {
		t.Errorf("no kinds gave %#v", plan)
	}
}

func TestGeneratedPlansSurviveJSON(t *testing.T) {
	generator := faults.Plans(space)
	for seed := range 200 {
		plan := generator.Example(seed)
		text, err := json.Marshal(plan)
		var back faults.Plan
		if err != nil || json.Unmarshal(text, &back) != nil || !reflect.DeepEqual(plan, back) || back.Validate() != nil {
			t.Fatalf("%+v came back from %s as %+v", plan, text, back)
		}
	}
}

func TestPlansWithNoKindsAreEmpty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if plan := faults.Plans(faults.Space{}).Draw(t, "plan"); len(plan) > 0 {
			t.Fatalf("got %+v", plan)
		}
	})
}

func TestBadFaultsAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		`[{"kind":"pause"},{"kind":"flood"}]`:                           `faults[1]: kind "flood" is not one of: pause,`,
		`[{"kind":"pause","period":"1s"}]`:                              `unknown field "period"`,
		`[{"kind":"pause","length":"soon"}]`:                            `"soon" is not a duration`,
		`[{"kind":"pause","length":"-1s"}]`:                             `length -1s is not between`,
		`[{"kind":"pause","nth":2}]`:                                    `nth needs a moment`,
		`[{"kind":"pause","by":2}]`:                                     `by needs a moment`,
		`[{"kind":"pause","moment":"read","by":-1}]`:                    `by cannot be negative`,
		`[{"kind":"silence","length":"1s"}]`:                            `a silence has no length`,
		`[{"kind":"pause","mode":"killed"}]`:                            `a pause has no mode`,
		`[{"kind":"restart","mode":"killed"}]`:                          `mode "killed" is not one of: none,`,
		`[{"kind":"drop","moment":"lunch"}]`:                            `moment "lunch" is not one of`,
		`[{"kind":"stall","shift":"1s"}]`:                               `only a clock fault`,
		`[{"kind":"stall","key":1}]`:                                    `only an eviction`,
		`[{"kind":"evict","key":-1}]`:                                   `key cannot be negative`,
		`[{"kind":"clock","mode":"drift","shift":"-2s","length":"1s"}]`: `shorter than its length`,
	} {
		var plan faults.Plan
		err := json.Unmarshal([]byte(text), &plan)
		if err == nil {
			err = plan.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
