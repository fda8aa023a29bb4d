// Package browser opens the pages that simrun writes in headless Chromium, and uses them as a reader would.
package browser

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
)

// patience ends a test that hangs. It is no measure of speed.
const patience = 3 * time.Minute

var (
	chromium *rod.Browser // nil if it is not installed
	scratch  string       // holds simrun and its reports
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	path, err := exec.LookPath("chromium")
	if err != nil {
		m.Run()
		return nil
	}
	if scratch, err = os.MkdirTemp("", "locksim-browser"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", scratch, "./cmd/simrun").CombinedOutput(); err != nil {
		return fmt.Errorf("building simrun: %w\n%s", err, out)
	}

	// Given a path, the launcher downloads no browser.
	process := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).UserDataDir(filepath.Join(scratch, "profile")).
		Set("disable-gpu").Set("disable-quic").Set("no-first-run").
		Set("disable-background-networking").Set("disable-component-update").Set("disable-sync")
	address, err := process.Launch()
	if err != nil {
		return err
	}
	defer process.Cleanup()
	defer process.Kill()
	chromium = rod.New().ControlURL(address).NoDefaultDevice()
	if err := chromium.Connect(); err != nil {
		return err
	}
	m.Run()
	return nil
}

// simrun runs the command and returns the folder of its report. A finding is no failure here.
func simrun(t *testing.T, subcommand []string, args ...string) string {
	t.Helper()
	if chromium == nil {
		if os.Getenv("LOCKSIM_NO_SKIP") == "1" {
			t.Fatal("chromium is not installed")
		}
		t.Skip("chromium is not installed")
	}
	dir, err := os.MkdirTemp(scratch, "report")
	if err != nil {
		t.Fatal(err)
	}
	args = append(append(subcommand, "-out", dir), args...)
	out, err := exec.Command(filepath.Join(scratch, "simrun"), args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		t.Fatalf("simrun %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return dir
}

// tab is an open page that keeps a list of all that should not happen on it.
type tab struct {
	*rod.Page
	t *testing.T

	mu         sync.Mutex
	complaints []string
}

// open loads a page. The test fails if the page logs an error, or asks for anything but a page of the report.
func open(t *testing.T, file string, width int) *tab {
	t.Helper()
	p := &tab{Page: chromium.MustPage().Timeout(patience), t: t}
	go p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			p.complain("exception: " + e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.RuntimeConsoleAPICalled) { p.complain("console: " + string(e.Type)) },
		func(e *proto.LogEntryAdded) { p.complain("log: " + e.Entry.Text) },
		func(e *proto.NetworkRequestWillBeSent) {
			page := e.Type == proto.NetworkResourceTypeDocument && strings.HasPrefix(e.Request.URL, "file:")
			if !page && !strings.HasPrefix(e.Request.URL, "data:") {
				p.complain("request: " + e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		p.settle()
		for _, complaint := range p.takeComplaints() {
			t.Error(complaint)
		}
		p.MustClose()
	})
	p.MustSetViewport(width, 900, 1, false)
	p.MustNavigate((&url.URL{Scheme: "file", Path: file}).String()).MustWaitLoad()
	p.settle()
	return p
}

func (p *tab) complain(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.complaints = append(p.complaints, text)
}

func (p *tab) takeComplaints() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.complaints
	p.complaints = nil
	return taken
}

// settle waits until the page has drawn what it was asked to.
func (p *tab) settle() {
	p.MustEval(`async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) }`)
}

func (p *tab) click(selector string) {
	p.MustElement(selector).MustClick()
	p.settle()
}

// text joins the text of every element that matches.
func (p *tab) text(selector string) string {
	return p.MustEval(`s => [...document.querySelectorAll(s)].map(e => e.textContent).join('\n')`, selector).Str()
}

func (p *tab) count(selector string) int {
	return p.MustEval(`s => document.querySelectorAll(s).length`, selector).Int()
}

func (p *tab) number(selector, property string) float64 {
	return p.MustEval(`(s, p) => document.querySelector(s)[p]`, selector, property).Num()
}

func (p *tab) wantText(selector, want string) {
	p.t.Helper()
	if got := p.text(selector); !strings.Contains(got, want) {
		p.t.Errorf("%s lacks %q; it has %.600q", selector, want, got)
	}
}

// hover moves the mouse to a spot on one of the matching shapes that nothing covers.
func (p *tab) hover(selector string) {
	p.t.Helper()
	p.MustEval(`s => document.querySelector(s).closest('.scroller').scrollIntoView({block: 'center'})`, selector)
	p.settle()
	spot := p.MustEval(`s => {
		for (const shape of document.querySelectorAll(s)) {
			const box = shape.getBoundingClientRect();
			for (const across of [.5, .3, .7]) for (const down of [.5, .3, .7]) {
				const x = Math.round(box.x + box.width * across), y = Math.round(box.y + box.height * down);
				if (document.elementFromPoint(x, y) === shape) return [x, y];
			}
		}
		return [];
	}`, selector).Arr()
	if len(spot) == 0 {
		p.t.Fatalf("no %s is in reach of the mouse", selector)
	}
	p.Mouse.MustMoveTo(spot[0].Num(), spot[1].Num())
	p.settle()
}

// follow clicks a link and waits for its page.
func (p *tab) follow(selector string) {
	loaded := p.WaitNavigation(proto.PageLifecycleEventNameLoad)
	p.MustElement(selector).MustClick()
	loaded()
	p.settle()
}
