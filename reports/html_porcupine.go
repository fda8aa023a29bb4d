package reports

import (
	"bytes"
	"slices"

	"github.com/locksim/locksim/model"
)

// wayBack goes above porcupine's legend.
const wayBack = `<style>#legend { top: 36px; } #canvas { margin-top: 75px; } #back { position: fixed; left: 12px; top: 10px; margin: 0; }</style>
<p id="back"><a href="../index.html#exclusion">← Back to the report</a> · The red line leads to the grant that came while another caller held the lock.</p>
`

// porcupine returns porcupine's own page for the finding, or nil if that would not show it.
// The page knows of no property but exclusion, and stops at a lock's first conflict.
func (f Finding) porcupine() []byte {
	v := f.violation()
	earlier := func(other model.Violation) bool { return other.Name == v.Name && other.At < v.At }
	if f.Property != model.Exclusion || slices.ContainsFunc(f.Run.Verdicts.Of(model.Exclusion).Violations, earlier) {
		return nil
	}
	var page bytes.Buffer
	if f.Run.History.Visualize(&page, v.Name) != nil { // it refuses very many holds
		return nil
	}
	return bytes.Replace(page.Bytes(), []byte("<body>"), []byte("<body>"+wayBack), 1)
}
