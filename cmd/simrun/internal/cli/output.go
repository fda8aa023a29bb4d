package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/locksim/locksim/cmd/simrun/internal/rerun"
	"github.com/locksim/locksim/internal/folder"
)

const defaultDir = "simrun-report"

// layout is the manifest of a kind of report, and the files that every such report has.
type layout struct {
	manifest string
	files    []string
}

var (
	reportLayout = layout{folder.ReportManifest, []string{"index.html", "report.md", "summary.json", "junit.xml"}}
	matrixLayout = layout{folder.ReportManifest, []string{"index.html", "report.md", "matrix.json"}}
	marginLayout = layout{".simrun-margin-files", []string{"margin.json"}}
)

// output is where results go.
type output struct {
	dir           string
	json, verbose bool

	layout layout
	inputs []string // the report must not replace these
	// aside is the subfolder to use, if there is no -out, for a report that should not replace the default one.
	aside string
	rerun rerun.Commands // set by prepare
}

func (f *flags) output(what string, l layout) *output {
	o := output{layout: l}
	f.group()
	f.text(&o.dir, "out", "write the report's files in `DIR` ("+defaultDir+")")
	f.toggle(&o.json, "json", "print only "+what+", on one line; write files only if -out is given")
	f.toggle(&o.verbose, "v", "also print the build, and any digest and rare paths")
	return &o
}

// prepare settles the folder, which stays empty for no files, and fails before a long run if it cannot be written.
func (o *output) prepare() error {
	if o.dir == "" && o.json {
		return nil
	}
	if o.dir == "" {
		o.dir = o.defaultFolder()
	}
	o.dir = filepath.Clean(o.dir)
	if input := o.inputIn(o.dir); input != "" {
		return fmt.Errorf("-out: %s is part of the report in %s, which this one would replace; give another folder", inputName(input), o.dir)
	}
	if err := folder.Check(o.dir, o.layout.manifest, o.layout.files); err != nil {
		return fmt.Errorf("-out: cannot write the report: %w", err)
	}
	o.rerun = rerun.For(o.dir)
	return nil
}

func (o *output) defaultFolder() string {
	dir := defaultDir
	if _, err := os.Stat(filepath.Join(dir, "index.html")); err == nil {
		dir = filepath.Join(dir, o.aside)
	}
	if o.inputIn(dir) != "" {
		dir = filepath.Join(dir, cmp.Or(o.aside, "merge"))
	}
	return dir
}

// inputIn returns an input that is a file of the report in dir, by whatever name, or "".
func (o *output) inputIn(dir string) string {
	listed := folder.Listed(dir, o.layout.manifest)
	for _, input := range o.inputs {
		if slices.ContainsFunc(listed, func(path string) bool { return isInput(path, input) }) {
			return input
		}
	}
	return ""
}
