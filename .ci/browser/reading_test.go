package browser

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
)

func (p *tab) resize(width, height int) {
	p.MustSetViewport(width, height, 1, false)
	p.settle()
}

// inSight reports whether the middle of the first match is on the screen, with nothing over it.
func (p *tab) inSight(selector string) bool {
	return p.MustEval(`s => {
		const e = document.querySelector(s), box = e?.getBoundingClientRect();
		return !!e && e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	}`, selector).Bool()
}

func TestKeysWorkWhereverTheReaderClicked(t *testing.T) {
	p := open(t, failover(t), desktop)
	want := func(step string) {
		t.Helper()
		if p.settle(); p.text("#exclusion .badge.current") != step {
			t.Errorf("the picture marks step %q, not %s", p.text("#exclusion .badge.current"), step)
		}
	}
	p.click(`nav [href="#exclusion"]`)
	p.Keyboard.MustType(input.ArrowRight)
	want("1")
	p.click("#exclusion .story li:nth-child(4)")
	p.Keyboard.MustType(input.ArrowRight, input.ArrowDown)
	want("6")
	p.click("#exclusion h2")
	p.Keyboard.MustType(input.ArrowLeft)
	want("5")

	p.click("#exclusion [data-do=next]")
	p.MustEval(`() => document.querySelector('#run').scrollIntoView()`)
	p.Keyboard.MustType(input.ArrowRight)
	want("6")
	p.wantText("#run .now", "1. ")
}

func TestZoomKeepsTheSelectedStepInPlace(t *testing.T) {
	p := open(t, failover(t), desktop)
	place := func() float64 {
		return p.MustEval(`() => document.querySelector('#exclusion .cursor').getBoundingClientRect().x`).Num()
	}
	for _, step := range []int{2, 15} {
		p.click("#exclusion [data-do=fit]")
		p.click(fmt.Sprintf("#exclusion .story li:nth-child(%d)", step))
		before := place()
		for range 4 {
			p.click("#exclusion [data-do=in]")
		}
		if after := place(); math.Abs(after-before) > 10 {
			t.Errorf("step %d went from %v to %v pixels", step, before, after)
		}
	}
	p.click(`nav [href="#exclusion"]`)
	if p.click("#exclusion [name=everything]"); !p.inSight("#exclusion .badge.current") {
		t.Error("another view lost the selected step")
	}
}

func TestStoryAndPictureShareOneScreen(t *testing.T) {
	p := open(t, failover(t), desktop)
	for _, screen := range [][2]int{{1440, 800}, {1280, 640}, {1024, 700}, {phone, 670}} {
		p.resize(screen[0], screen[1])
		p.MustElement("#exclusion .scroller").MustFocus()
		p.MustEval(`() => document.querySelector('#exclusion .scene').scrollIntoView()`)
		p.Keyboard.MustType(input.Home)
		for step := range p.count("#exclusion .story li") {
			if p.settle(); !p.inSight("#exclusion .story [aria-current]") || !p.inSight("#exclusion .badge.current") {
				t.Errorf("on a screen of %v, step %d is not in sight in both", screen, step+1)
			}
			p.Keyboard.MustType(input.ArrowRight)
		}
		if screen[0] > phone && p.number("#exclusion .scroller", "scrollHeight") > p.number("#exclusion .scroller", "clientHeight") {
			t.Errorf("on a screen of %v, some lanes are out of sight", screen)
		}
	}
}

func TestNamesAndCommandsAreNotCut(t *testing.T) {
	clients := [2]string{"checkout-7d9f8b6c5-worker-323-eu-west-1", "checkout-7d9f8b6c5-worker-324-eu-west-1"}
	p := open(t, checked(t, "stock", clients, 8), desktop)
	for _, width := range []int{desktop, phone} {
		p.resize(width, 900)
		if names := p.text("#exclusion .track .name"); names != strings.Join(clients[:], "\n") {
			t.Errorf("at %d pixels the lanes are named %q", width, names)
		}
		if p.MustEval(`() => [...document.querySelectorAll('#exclusion .name')].some(name =>
			name.getBoundingClientRect().right > document.querySelector('#exclusion .gutter').getBoundingClientRect().right)`).Bool() {
			t.Errorf("at %d pixels a name runs into the picture", width)
		}
		if p.number(".command code", "scrollWidth") > p.number(".command code", "clientWidth") {
			t.Errorf("at %d pixels the end of a command is hidden", width)
		}
	}
}

func TestPorcupinesPageNamesClientsAndLeadsBack(t *testing.T) {
	p := open(t, failover(t), desktop)
	p.resize(700, 600)
	p.follow("#exclusion a[href^=porcupine]")
	p.wantText("#rows", "client-1")
	p.wantText("#rows", "client-2")
	if !p.inSight("#rows text") || p.number("html", "scrollLeft") == 0 {
		t.Error("the page is not scrolled to the conflict with the names in sight")
	}
	p.follow("#back a")
	p.wantText(":target h2", "Two callers hold one lock")
}
