package browser

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

type event struct {
	At     int    `json:"at"`
	Kind   string `json:"kind"`
	Client string `json:"client"`
	Name   string `json:"name"`
	Call   int    `json:"call"`
	Result string `json:"result,omitempty"`
}

// checked returns the page for a history in which two clients take turns, until at last both hold the lock.
func checked(t *testing.T, name string, clients [2]string, events int) string {
	t.Helper()
	history := bytes.NewBufferString(`{"format": 1, "unit": "ms"}` + "\n")
	calls := events / 4
	for call := 1; call <= calls; call++ {
		start := 100 * call
		if call == calls {
			start -= 80
		}
		for _, e := range []event{{At: 0, Kind: "lock"}, {At: 5, Kind: "locked", Result: "ok"}, {At: 60, Kind: "unlock"}, {At: 65, Kind: "unlocked", Result: "ok"}} {
			e.At, e.Client, e.Name, e.Call = start+e.At, clients[call%2], name, call
			if err := json.NewEncoder(history).Encode(e); err != nil {
				t.Fatal(err)
			}
		}
	}
	file := filepath.Join(t.TempDir(), "history.jsonl")
	if err := os.WriteFile(file, history.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(simrun(t, []string{"check"}, file), "index.html")
}

func TestAHostileNameStaysText(t *testing.T) {
	const name, shown = "</script><b>x|y\n\x1b[31m", `</script><b>x|y\n\x1b[31m`
	p := open(t, checked(t, name, [2]string{"<b>x", name}, 8), desktop)
	markup := func() {
		t.Helper()
		if p.MustEval(`() => [...document.querySelectorAll('b')].some(b => b.textContent.startsWith('x'))`).Bool() {
			t.Error("the name became markup")
		}
	}
	p.wantText("#exclusion .story", shown)
	p.wantText("#exclusion .track .name", "<b>x")
	p.click("#exclusion [data-do=next]")
	p.wantText("#exclusion .now", shown)
	p.hover("#exclusion .track .hold")
	p.wantText("#exclusion .tip", shown)
	markup()

	p.follow("#exclusion a[href^=porcupine]")
	for _, call := range p.MustElements("rect.target-rect") {
		call.MustEval(`() => { for (const type of ['mouseover', 'mousemove']) this.dispatchEvent(new MouseEvent(type)) }`)
		markup()
	}
	p.wantText("body", "<b>x")
}

const scrollAndTimeFrames = `async () => {
	const scroller = document.querySelector('#exclusion .scroller'), gaps = []
	scroller.scrollIntoView()
	for (let last = await new Promise(requestAnimationFrame); gaps.length < 200;) {
		scroller.scrollLeft -= 60
		const now = await new Promise(requestAnimationFrame)
		gaps.push(Math.round(now - last))
		last = now
	}
	gaps.sort((a, b) => a - b)
	return {median: gaps[100], p95: gaps[190], longest: gaps[199]}
}`

func TestALongRunDrawsOnlyWhatIsInView(t *testing.T) {
	const events, fewShapes = 50_000, 1500
	p := open(t, checked(t, "stock", [2]string{"a", "b"}, events), desktop)
	p.click("#exclusion [name=everything]")
	if p.count("#exclusion p.cut") > 0 {
		t.Fatal("the page does not have the whole run")
	}
	seen := map[string]bool{}
	look := func(where string) {
		t.Helper()
		p.settle()
		times := p.text("#exclusion .track .time")
		if n := p.count("#exclusion .track svg *"); n > fewShapes || p.count("#exclusion .track .hold") == 0 || seen[times] {
			t.Errorf("%s: %d shapes, %d holds, at times %q", where, n, p.count("#exclusion .track .hold"), times)
		}
		seen[times] = true
	}
	for _, share := range []float64{0, 0.25, 0.5, 0.75, 1} {
		p.MustEval(`share => { const s = document.querySelector('#exclusion .scroller'); s.scrollLeft = share * s.scrollWidth }`, share)
		look("scrolled")
	}
	t.Log("milliseconds between frames while scrolling:", p.MustEval(scrollAndTimeFrames).JSON("", ""))
	for p.number("#exclusion .scroller", "scrollWidth") > desktop {
		p.click("#exclusion [data-do=out]")
		look("zoomed out")
	}
}
