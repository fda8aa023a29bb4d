package browser

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
)

const desktop, phone = 1440, 375

var failoverFlags = []string{"-replay", "testdata/failover.json"}

var failoverDir string

// failover returns the page of a run in which a failover gives a lock two holders.
func failover(t *testing.T) string {
	t.Helper()
	if failoverDir == "" {
		failoverDir = simrun(t, nil, failoverFlags...)
	}
	return filepath.Join(failoverDir, "index.html")
}

func TestThePictureTellsTheFailover(t *testing.T) {
	p := open(t, failover(t), desktop)
	p.wantText("#exclusion .track .on-fault", "failover")
	p.wantText("#exclusion .track .caption.cross", "lacks")
	p.wantText("#exclusion .track .on-flag", "two holders")
	for _, shapes := range []string{".hold", ".record", ".lease", ".arrow.request", ".arrow.reply"} {
		if n := p.count("#exclusion .track " + shapes); n < 2 {
			t.Errorf("the timeline has %d of %s", n, shapes)
		}
	}
	if bottom := p.MustEval(`() => document.querySelector('.properties').getBoundingClientRect().bottom`).Num(); bottom > 900 {
		t.Errorf("the statuses end at %v pixels, below the first screen", bottom)
	}
}

func TestStepping(t *testing.T) {
	p := open(t, failover(t), desktop)
	want := func(step int) {
		t.Helper()
		p.settle()
		sentence := p.text(fmt.Sprintf("#exclusion .story li:nth-child(%d)[aria-current] span", step))
		if now := p.text("#exclusion .now"); sentence == "" || now != fmt.Sprintf("%d. %s", step, sentence) {
			t.Errorf("step %d is %q, but the caption is %q", step, sentence, now)
		}
		if badge := p.text("#exclusion .badge.current"); badge != fmt.Sprint(step) {
			t.Errorf("the picture marks step %q, not %d", badge, step)
		}
	}
	p.MustElement("#exclusion .scroller").MustFocus()
	p.Keyboard.MustType(input.ArrowRight, input.ArrowRight, input.ArrowRight, input.ArrowLeft)
	want(2)
	p.Keyboard.MustType(input.End, input.ArrowRight)
	want(p.count("#exclusion .story li"))
	p.click("#exclusion .story li:nth-child(4)")
	p.click("#exclusion [data-do=next]")
	want(5)
	p.click("#exclusion [data-do=previous]")
	want(4)
}

func TestZoomAndScales(t *testing.T) {
	p := open(t, failover(t), desktop)
	width := func() float64 { p.settle(); return p.number("#exclusion .scroller", "scrollWidth") }
	p.click("#exclusion [data-do=fit]")
	fitted := width()
	p.click("#exclusion [data-do=in]")
	once := width()
	p.Keyboard.MustType(input.Equal)
	if twice := width(); fitted >= once || once >= twice {
		t.Errorf("zooming in made the timeline %v, %v and %v pixels wide", fitted, once, twice)
	}
	if p.Keyboard.MustType(input.Digit0); width() != fitted {
		t.Errorf("0 left the timeline %v pixels wide, not %v", width(), fitted)
	}
	for _, option := range []string{"trueTime", "everything"} {
		before := p.MustElement("#exclusion .track").MustHTML()
		p.click("#exclusion [name=" + option + "]")
		if after := p.MustElement("#exclusion .track").MustHTML(); after == before || strings.Contains(after, "NaN") {
			t.Errorf("%s changed nothing, or broke the picture", option)
		}
	}
}

func TestHoverShowsTheCommandAndItsReply(t *testing.T) {
	p := open(t, failover(t), desktop)
	p.hover("#exclusion .track .arrow.reply .reach")
	p.wantText("#exclusion .tip:not([hidden])", "Request: ")
	p.wantText("#exclusion .tip:not([hidden])", "Reply: ")
	p.Mouse.MustMoveTo(1, 1)
	if p.settle(); p.count(".tip:not([hidden])") > 0 {
		t.Error("the tip stays when the mouse leaves")
	}
}

func TestCopy(t *testing.T) {
	p := open(t, failover(t), desktop)
	grant := proto.BrowserGrantPermissions{Permissions: []proto.BrowserPermissionType{
		proto.BrowserPermissionTypeClipboardReadWrite, proto.BrowserPermissionTypeClipboardSanitizedWrite,
	}}
	if err := grant.Call(chromium); err != nil {
		t.Fatal(err)
	}
	p.click("#exclusion .command button")
	copied := p.MustEval(`() => navigator.clipboard.readText()`).Str()
	if !strings.Contains(copied, "-replay") || copied != p.MustElement("#exclusion .command code").MustText() {
		t.Errorf("the clipboard has %q", copied)
	}
}

func TestPhoneDarkAndPrint(t *testing.T) {
	p := open(t, failover(t), phone)
	if width := p.number("html", "scrollWidth"); width > phone {
		t.Errorf("the page is %v pixels wide on a screen of %d", width, phone)
	}
	paper := func(media, scheme string) string {
		features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		if err := (proto.EmulationSetEmulatedMedia{Media: media, Features: features}).Call(p); err != nil {
			t.Fatal(err)
		}
		return p.MustEval(`() => getComputedStyle(document.querySelector('.card')).backgroundColor`).Str()
	}
	if light, dark, printed := paper("screen", "light"), paper("screen", "dark"), paper("print", "dark"); dark == light || printed != light {
		t.Errorf("cards are %s when light, %s when dark and %s in print", light, dark, printed)
	}
	p.MustEval(`() => dispatchEvent(new Event('beforeprint'))`)
	p.wantText("#exclusion .badge", "1\n")
	p.wantText("#exclusion .badge", fmt.Sprint(p.count("#exclusion .story li")))
}

func TestTheSameRunGivesTheSameBytes(t *testing.T) {
	first, err := os.ReadFile(failover(t))
	if err != nil {
		t.Fatal(err)
	}
	dir := simrun(t, nil, failoverFlags...)
	second, err := os.ReadFile(filepath.Join(dir, "index.html"))
	// A page's commands name its folder, and its last line is its hash.
	first, _, _ = bytes.Cut(first, []byte("<!-- sha256"))
	second, _, _ = bytes.Cut(bytes.ReplaceAll(second, []byte(dir), []byte(failoverDir)), []byte("<!-- sha256"))
	if err != nil || !bytes.Equal(first, second) {
		t.Errorf("the pages differ (%v)", err)
	}
}

func TestASweepSaysWhatWasTried(t *testing.T) {
	p := open(t, filepath.Join(simrun(t, nil, "-faults", "none", "-seeds", "20"), "index.html"), desktop)
	p.wantText("h1", "No violation in 20 runs")
	p.wantText("#tried", "not production rates")
	if p.count("#tried .meter i") == 0 {
		t.Error("there is no chart of waiting times")
	}
}

func TestMatrixCellsOpenTheirCases(t *testing.T) {
	p := open(t, filepath.Join(simrun(t, []string{"matrix"}, "-lock", "none", "-seeds", "2"), "index.html"), phone)
	if width := p.number("html", "scrollWidth"); width > phone {
		t.Errorf("the page is %v pixels wide on a screen of %d", width, phone)
	}
	p.MustSetViewport(desktop, 900, 1, false)
	p.follow("a.cell:has(.broken)")
	if p.count(".track .flag") != 1 || p.count(".story li") < 3 {
		t.Error("the cell's page has no case")
	}
	p.follow("nav a")
	p.wantText(".heat-map", "broken")
}

// The other tests pass only because nothing complains, so the complaints must work.
func TestErrorsAndRequestsAreNoticed(t *testing.T) {
	failover(t)
	file := filepath.Join(t.TempDir(), "bad.html")
	if err := os.WriteFile(file, []byte(`<img src="missing.png"><script>throw new Error("boom")</script>`), 0o600); err != nil {
		t.Fatal(err)
	}
	p, heard := open(t, file, desktop), ""
	for start := time.Now(); !strings.Contains(heard, "boom") || !strings.Contains(heard, "request:") || !strings.Contains(heard, "log:"); p.settle() {
		if heard += strings.Join(p.takeComplaints(), "\n"); time.Since(start) > patience/2 {
			t.Fatalf("heard only %q", heard)
		}
	}
}
