package main

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// unlocked breaks exclusion in nearly every seed, and each is quick.
const unlocked = " -lock none -faults none -topology single -workload counter -clients 2 -rounds 3 -hold 1s -think 1ms"

func TestNoFlagReplacesAUsersFile(t *testing.T) {
	u := newUser(t)
	u.run(1, "simrun"+unlocked+" -seed 1 -out r -history run.jsonl")
	u.run(1, "simrun"+unlocked+" -seed 1 -out r -history run.jsonl") // what it wrote, it may replace
	for _, dir := range []string{"site", "margins"} {
		u.must(os.Mkdir(filepath.Join(u.dir, dir), 0o777))
	}
	u.write("site/index.html", "mine")
	u.write("margins/margin.json", "mine")
	u.write("notes.txt", "mine")
	u.write("case.json", u.read("r/cases/exclusion.json"))
	u.write("recorded.jsonl", `{"at": "2025-01-31T09:30:00Z", "kind": "end"}`+"\n")
	u.must(os.Symlink("case.json", filepath.Join(u.dir, "link.json")))
	before := u.files(".")
	for args, want := range map[string]string{
		"-out site":                             "index.html is in the way",
		"-seed 1 -out site":                     "index.html is in the way",
		"check run.jsonl -out site":             "index.html is in the way",
		"merge r/summary.json -out site":        "index.html is in the way",
		"matrix -out site":                      "index.html is in the way",
		"margin -out margins":                   "margin.json is in the way",
		"matrix -page notes.txt":                "statuses:begin",
		"-replay case.json -history case.json":  "the case that is replayed",
		"-replay case.json -history link.json":  "the case that is replayed",
		"-seed 1 -history notes.txt":            "not a history as simrun wrote it",
		"-seed 1 -history recorded.jsonl":       "not a history as simrun wrote it",
		"-seed 1 -history r/summary.json":       "not a history as simrun wrote it",
		"-replay r/cases/exclusion.json -out r": "is part of the report",
		"merge r/summary.json -out r/":          "is part of the report",
	} {
		if u.expect(u.run(2, "simrun "+args).stderr, want); !maps.Equal(before, u.files(".")) {
			t.Fatalf("%s changed the files", args)
		}
	}
}
