package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/locksim/locksim/internal/overlay"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// switchAll returns a package's mutants, and its files with a switch for every one.
func switchAll(t *testing.T, dir string, changed overlay.Files) ([]mutant, overlay.Files) {
	t.Helper()
	s, err := load(dir, changed)
	check(t, err)
	all, _, err := s.mutate(nil)
	check(t, err)
	_, files, err := s.mutate(all)
	check(t, err)
	return all, files
}

func TestEachGoSwitchDoesWhatItsMutantSays(t *testing.T) {
	all, files := switchAll(t, "testdata/sample", nil)
	check(t, wire(files, "../.."))
	program, err := files.Build(t.TempDir(), "./testdata/sample")
	check(t, err)
	got := map[string]string{}
	for i, m := range append([]mutant{{function: "wait"}}, all...) {
		if m.function == "wait" {
			command := exec.Command(program)
			command.Env = append(os.Environ(), switchOn(i))
			output, err := command.CombinedOutput()
			check(t, err)
			got[m.after] = string(output)
		}
	}
	// 255 cannot go up in a uint8, and the function cannot do without its return.
	want := map[string]string{
		"":                             "1000,0",
		"!(tries < 255)":               "0,1000",
		"tries <= 255":                 "1000,1000",
		"254":                          "0,0",
		"(nothing)":                    "0,0",
		"2000000000 (from 1000000000)": "2000,0",
		"500000000 (from 1000000000)":  "500,0",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestEachLuaSwitchDoesWhatItsMutantSays(t *testing.T) {
	const script = `local n, text = 4, 'it\'s '
if not (n > (n - (n - n))) then
  text = text .. '7'
end
return text`
	plain := &census{}
	_, err := mutateLua(plain, "s.lua", script)
	check(t, err)
	switched := &census{switches: map[string]int{}}
	for i, m := range plain.mutants {
		switched.switches[m.id] = i + 1
	}
	text, err := mutateLua(switched, "s.lua", script)
	check(t, err)
	got := map[string]string{}
	for i, m := range append([]mutant{{}}, plain.mutants...) {
		l := lua.NewState()
		l.SetGlobal("on", lua.LNumber(i))
		check(t, l.DoString("redis = {mutant = function(n) return n == on end}\n"+text))
		got[m.before+" → "+m.after] = l.Get(-1).String()
		l.Close()
	}
	want := map[string]string{
		" → ":                                "it's 7",
		"4 → 5":                              "it's 7",
		"4 → 3":                              "it's 7",
		"n > n - (n - n) → n >= n - (n - n)": "it's ",
		"not (n > n - (n - n)) → n > n - (n - n)": "it's ",
		"'7' → '8'":                      "it's 8",
		"'7' → '6'":                      "it's 6",
		"text = text .. '7' → (nothing)": "it's ",
		"return text → (nothing)":        "nil",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestEveryMutantOfTheLockCompiles(t *testing.T) {
	all, files := switchAll(t, "../../lockimpl", nil)
	switched, err := load("../../lockimpl", files)
	check(t, err)
	for _, name := range switched.scripts {
		_, err := parse.Parse(strings.NewReader(switched.text[name]), name)
		check(t, err)
	}
	ids := map[string]bool{}
	for _, m := range all {
		ids[m.id] = true
	}
	if len(all) < 1000 || len(ids) != len(all) {
		t.Errorf("%d mutants have %d ids", len(all), len(ids))
	}
	_, err = readLabels(filepath.Base(labelsFile))
	check(t, err)
}

func TestPrintingKeepsTheLocksScripts(t *testing.T) {
	paths, _ := filepath.Glob("../../lockimpl/lua/*.lua")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	tree := func(text string) string {
		chunk, err := parse.Parse(strings.NewReader(text), "script")
		check(t, err)
		return parse.Dump(chunk)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		printed, err := mutateLua(&census{}, path, string(text))
		check(t, err)
		if tree(printed) != tree(string(text)) {
			t.Errorf("%s became\n%s", path, printed)
		}
	}
}

func TestIdsOutliveOtherEdits(t *testing.T) {
	before, _ := switchAll(t, "testdata/sample", nil)
	edited := overlay.Files{}
	check(t, edited.Replace(filepath.Join("testdata", "sample", "main.go"), "\tif tries", "\tprintln(255)\n\n\tif tries"))
	after, _ := switchAll(t, "testdata/sample", edited)
	for _, m := range before {
		same, err := named(after, []string{m.id})
		check(t, err)
		if m.line += 2; same[0] != m {
			t.Errorf("%v became %v", m, same[0])
		}
	}
}

func TestAFreshSampleLeavesOutTheEarlierOne(t *testing.T) {
	var all []mutant
	for _, id := range strings.Split("abcdefghijklmnopqrst", "") {
		all = append(all, mutant{id: id})
	}
	first, _ := draw(all, 1, 12)
	rest, err := without(all, "1:12")
	check(t, err)
	fresh, _ := draw(rest, 2, 12)
	if len(first) != 12 || len(fresh) != 8 || slices.ContainsFunc(fresh, func(m mutant) bool { return slices.Contains(first, m) }) {
		t.Errorf("first %#v, fresh %#v", first, fresh)
	}
	if other, _ := draw(all, 2, 12); slices.Equal(first, other) {
		t.Error("the seed makes no difference")
	}
	if _, err := without(all, "12"); err == nil {
		t.Error("a sample without a seed was taken")
	}
}

func TestOnlyHarmlessSurvivorsAreLeftOutOfTheShare(t *testing.T) {
	dir := t.TempDir()
	labelsPath, resultsPath := filepath.Join(dir, "labels"), filepath.Join(dir, "results")
	check(t, os.WriteFile(labelsPath, []byte("# note\nb harmless: a capacity\nc gap: tokens rise\n"), 0o600))
	for _, r := range []result{{ID: "a", Runs: 9}, {ID: "b", Runs: 9}, {ID: "c", Runs: 9}, {ID: "d"}, {ID: "e"}, {ID: "a", Runs: 2, Caught: "hang"}} {
		check(t, r.appendTo(resultsPath))
	}
	labels, err := readLabels(labelsPath)
	check(t, err)
	results, err := readResults(resultsPath)
	check(t, err)
	var text strings.Builder
	worst := report(&text, []mutant{{id: "a"}, {id: "b"}, {id: "c"}, {id: "d"}, {id: "e"}}, results, labels)
	for _, want := range []string{"survived 9 runs; gap: tokens rise", "not reached; unlabelled", "2 unlabelled", "1 of 2, 50.0%"} {
		if worst != 25 || !strings.Contains(text.String(), want) {
			t.Errorf("want 25%% at worst and %q, got %v%% and\n%s", want, worst, &text)
		}
	}
}
