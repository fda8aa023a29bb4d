package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/reports"
)

// progress is one line on stderr that is redrawn. It shows only on a terminal.
type progress struct {
	limit time.Duration
	began time.Time

	mu    sync.Mutex
	drawn time.Time
}

func newProgress(limit time.Duration) *progress {
	return &progress{limit: limit, began: time.Now()}
}

func (p *progress) sweep(sum reports.Summary, total uint64) {
	p.count(sum.Runs, total, "runs", foundSoFar(sum))
}

func foundSoFar(sum reports.Summary) string {
	if violated := sum.Violated(); len(violated) > 0 {
		return ", found: " + textual.List(violated)
	}
	return ", no findings"
}

// searchProgress starts again at each depth, whose size is known only once the one before is done.
type searchProgress struct {
	*progress
	depth, of    int
	before, runs int
}

func (p *searchProgress) watch(sum reports.Summary, depth int, share float64) {
	if depth != p.depth {
		p.depth, p.before = depth, p.runs
	}
	p.runs = sum.Runs
	if done := p.runs - p.before; depth > 0 {
		p.count(done, uint64(float64(done)/share), "plans", fmt.Sprintf(" at depth %d of %d%s", depth, p.of, foundSoFar(sum)))
	}
	if share == 1 {
		p.began = time.Now()
	}
}

func (p *progress) count(done int, total uint64, unit, found string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if done > 0 && time.Since(p.drawn) >= 100*time.Millisecond {
		p.drawn = time.Now()
		p.show(p.line(done, total, unit, found, time.Since(p.began)))
	}
}

func (p *progress) line(done int, total uint64, unit, found string, elapsed time.Duration) string {
	const cells = 16
	share := float64(done) / float64(total)
	if p.limit > 0 {
		share = min(1, max(share, float64(elapsed)/float64(p.limit)))
	}
	if done == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	left := time.Duration(float64(elapsed) * (1 - share) / share).Round(time.Second)
	return fmt.Sprintf("[%-*s] %d %s, %.0f/s, %v left%s",
		cells, strings.Repeat("#", int(share*cells)), done, unit, float64(done)/elapsed.Seconds(), left, found)
}

func (p *progress) show(line string) {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return
	}
	if width == 0 {
		width = 80
	}
	fmt.Fprintf(os.Stderr, "\r%-*.*s\r", width-1, width-1, line) // a full line would wrap
}

func (p *progress) clear() { p.show("") }
