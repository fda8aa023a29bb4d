package main

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

func builtIn(t *testing.T) catalog.Catalog {
	t.Helper()
	known, err := catalog.New(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return known
}

// A new setting fails this until it is drawn too.
func TestEverySettingVaries(t *testing.T) {
	known := builtIn(t)
	for field := range reflect.TypeFor[sim.Settings]().Fields() {
		values := map[string]bool{}
		for number := range 100 {
			values[fmt.Sprint(reflect.ValueOf(draw(known, number).Settings()).FieldByIndex(field.Index))] = true
		}
		if len(values) < 2 {
			t.Errorf("%s is always %v", field.Name, values)
		}
	}
}

// The short form of ".ci/deep drawn".
func TestTheLockIsSoundInDrawnScenarios(t *testing.T) {
	known := builtIn(t)
	for number := range 100 {
		s := draw(known, number)
		result, err := s.Play(t, sim.Trial{Seed: uint64(number)})
		if err != nil {
			t.Errorf("%v -seed %d: %v", known.Flags(s.Settings()), number, err)
		}
		for _, v := range result.Verdicts {
			if v.Status == model.Broken {
				t.Errorf("%v -seed %d: %s", known.Flags(s.Settings()), number, v.Violations[0].Text)
			}
		}
	}
}
