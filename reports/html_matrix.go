package reports

import (
	"fmt"
	"math"

	"github.com/locksim/locksim/model"
)

type matrixView struct {
	Matrix
	Lines []matrixLine
}

func (v matrixView) Headline() string    { return v.headline() }
func (v matrixView) RunsInACell() string { return v.runsInACell() }

func (v matrixView) FewestRuns() int {
	fewest, _ := v.runs()
	return fewest
}

// Searched tells of the searches, if any cell had one.
func (m matrixView) Searched() string {
	if m.searched() {
		return searchedLegend + " A cell in which the search found something worse counts its plans."
	}
	return ""
}

// Scale is the key to the shades.
func (matrixView) Scale() []counted {
	var scale []counted
	for _, percent := range []int{1, 10, 50, 100} {
		scale = append(scale, counted{N: percent, Percent: heat(percent, 100)})
	}
	return scale
}

type matrixLine struct {
	MatrixRow
	Squares []square
}

// Losses counts the columns in which the set-up lost data.
func (l matrixLine) Losses() (n int) {
	for _, cell := range l.Cells {
		if cell.losesData() {
			n++
		}
	}
	return n
}

// square is a cell of the heat map. Without a Page, it had no sweep.
// Its shade and first words are about the data alone; the status of the other properties comes second.
type square struct {
	Page, Verdict string
	Tone          string // lost, kept or untested
	Heat          int    // from 0 to 100
	Data, Share   string
	Status        model.Status
	Property      model.Property // the gravest that is violated
	Doubt         string
}

// pages returns the heat map as index.html, and a report for each of its cells.
func (m Matrix) pages() (map[string][]byte, error) {
	files := map[string][]byte{}
	view := matrixView{Matrix: m}
	for i, row := range m.Rows {
		line := matrixLine{MatrixRow: row, Squares: make([]square, len(row.Cells))}
		for j, cell := range row.Cells {
			if cell.Summary == nil {
				continue
			}
			page, err := cell.page()
			if err != nil {
				return nil, err
			}
			path := fmt.Sprintf("cells/%d-%d.html", i+1, j+1)
			files[path], line.Squares[j] = page, cell.square(path, m.Seeds)
		}
		view.Lines = append(view.Lines, line)
	}
	var err error
	files["index.html"], err = render("matrix.html", view)
	return files, err
}

func (c MatrixCell) page() ([]byte, error) {
	view := reportView{Report: Report{Summary: *c.deciding(), Command: c.Command}, Parent: "../index.html"}
	if c.Search != nil && c.Search != c.deciding() {
		view.Notes = []string{"A smaller scenario was searched too. " + c.Search.Verdict}
	}
	if c.Finding != nil {
		s, err := c.Finding.scene("../", findingBytes)
		if err != nil {
			return nil, err
		}
		view.Scenes = []scene{s}
	}
	return render("report.html", view)
}

func (c MatrixCell) square(page string, planned int) square {
	s, data := c.deciding(), c.deciding().Properties[model.Data]
	sq := square{Page: page, Verdict: s.Verdict, Status: c.status(), Tone: "untested"}
	switch {
	case c.losesData():
		sq.Tone, sq.Heat = "lost", heat(data.Violations, s.Runs)
		sq.Data, sq.Share = "loses data", fmt.Sprintf("in %s of %s", thousands(data.Violations), thousands(s.Runs))
	case s.Runs == 0:
		sq.Data = "not run"
	case data.Status != model.Held || c.inDoubt():
		sq.Data = "no verdict"
	default:
		sq.Tone, sq.Data = "kept", "no loss"
	}
	switch {
	case 0 < s.Runs && s.Runs < planned && s.Explored == nil:
		sq.Doubt = "only " + plural(s.Runs, "run")
	case 0 < s.Runs && c.inDoubt():
		sq.Doubt = "not trusted"
	}
	if violated := s.Violated(); len(violated) > 0 {
		sq.Property = violated[0]
	}
	if c.Finding != nil {
		sq.Page += "#" + string(c.Finding.Property)
	}
	return sq
}

// heat takes the root of the share of runs, so that rare and very rare differ.
func heat(losses, runs int) int {
	return int(math.Ceil(100 * math.Sqrt(float64(losses)/float64(max(runs, 1)))))
}
