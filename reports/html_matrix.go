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

type matrixLine struct {
	MatrixRow
	Squares []square
}

// square is a cell of the heat map. Without a Page, it had no sweep.
type square struct {
	Page, Verdict, Detail, Note string
	Status                      model.Status
	Heat                        int // from 0 to 100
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
			files[path], line.Squares[j] = page, cell.square(path)
		}
		view.Lines = append(view.Lines, line)
	}
	var err error
	files["index.html"], err = render("matrix.html", view)
	return files, err
}

func (c MatrixCell) page() ([]byte, error) {
	view := reportView{Report: Report{Summary: *c.Summary, Command: c.Command}, Parent: "../index.html"}
	if c.Finding != nil {
		s, err := c.Finding.scene("../", findingBytes)
		if err != nil {
			return nil, err
		}
		view.Scenes = []scene{s}
	}
	return render("report.html", view)
}

func (c MatrixCell) square(page string) square {
	s := c.Summary
	sq := square{Page: page, Verdict: s.Verdict, Status: c.status()}
	if violated := s.Violated(); len(violated) > 0 {
		share := float64(s.Properties[violated[0]].Violations) / float64(max(s.Runs, 1))
		sq.Detail = fmt.Sprintf("%s %.0f%%", violated[0], max(100*share, 1))
		if share < 0.01 {
			sq.Detail = fmt.Sprintf("%s <1%%", violated[0])
		}
		sq.Heat = int(100 * math.Sqrt(share)) // so that rare and very rare differ
		if s.Properties[model.Data].Status == model.Held {
			sq.Note = "data held"
		}
	}
	if c.Finding != nil {
		sq.Page += "#" + string(c.Finding.Property)
	}
	return sq
}
