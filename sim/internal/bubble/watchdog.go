package bubble

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/internal/seededruntime"
)

// The watchdog counts ticks, not time, so that a stopped or starved process does not look hung.
const (
	tick          = 100 * time.Millisecond
	ticksBlocked  = 20
	ticksSpinning = 300
)

// watch waits for the bubble to end, or to stop making progress.
func watch[T any](ended <-chan T, progress *atomic.Int64, busyOutside *atomic.Bool) (end T, hang error) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	seen, idle := int64(-1), 0
	for {
		select {
		case end = <-ended:
			return end, nil
		case <-ticker.C:
		}
		if now := progress.Load(); now != seen || busyOutside.Load() {
			seen, idle = now, 0
		} else if idle++; idle%ticksBlocked == 0 {
			if hang = diagnose(idle >= ticksSpinning); hang != nil && progress.Load() == seen {
				return end, hang
			}
		}
	}
}

type goroutine struct {
	state string
	lines []string // function, place, function, place...
}

var header = regexp.MustCompile(`^goroutine \d+ \[(.*), synctest bubble (\d+)`)

// newestBubble returns the goroutines of the bubble that began last.
func newestBubble() []goroutine {
	dump := make([]byte, 16<<20)
	var found []goroutine
	newest := 0
	for block := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		match := header.FindStringSubmatch(block)
		if match == nil {
			continue
		}
		id, _ := strconv.Atoi(match[2])
		if id > newest {
			newest, found = id, nil
		}
		if id == newest {
			found = append(found, goroutine{match[1], strings.Split(strings.TrimSpace(block), "\n")[1:]})
		}
	}
	return found
}

// site names the innermost calls outside the standard library.
func (g goroutine) site() string {
	var calls []string
	for i := 0; i+1 < len(g.lines) && len(calls) < 12; i += 2 {
		function := g.lines[i][:max(strings.LastIndex(g.lines[i], "("), 0)]
		place, _, _ := strings.Cut(strings.TrimSpace(g.lines[i+1]), " +0x")
		standard := slices.ContainsFunc([]string{"runtime.", "internal/", "sync.", "net.", "net/", "os.", "io.", "bufio.", "syscall.", "testing"},
			func(prefix string) bool { return strings.HasPrefix(function, prefix) })
		if !standard && function != "" && !strings.HasPrefix(function, "created by") {
			calls = append(calls, "\n\t"+function+" at "+place)
		}
	}
	return strings.Join(calls, "")
}

func diagnose(outOfPatience bool) error {
	goroutines := slices.DeleteFunc(newestBubble(), func(g goroutine) bool {
		return strings.Contains(g.state, "durable") || strings.HasPrefix(g.state, "synctest.")
	})
	// Whatever waits for the scheduler's own mutex is a victim, not the cause.
	if i := slices.IndexFunc(goroutines, func(g goroutine) bool { return strings.HasPrefix(g.state, "run") }); i >= 0 {
		if !outOfPatience {
			return nil
		}
		return fmt.Errorf("the run hung: a goroutine keeps running without blocking, so simulated time cannot pass. Make it sleep or wait on a channel.%s", goroutines[i].site())
	}
	if len(goroutines) == 0 {
		if outOfPatience {
			return errors.New("the run hung, with every goroutine blocked")
		}
		return nil
	}
	// A mutex may be held by the goroutine that is really stuck.
	stuck := goroutines[max(slices.IndexFunc(goroutines, func(g goroutine) bool { return !strings.Contains(g.state, "Mutex") }), 0)]
	remedy := "It waits for something outside the simulation. Create channels and timers inside the workload's Start or Serve."
	switch {
	case strings.Contains(stuck.state, "Mutex") && seededruntime.Active():
		remedy = "Something outside the run holds that mutex, and does not let go."
	case strings.Contains(stuck.state, "Mutex"):
		remedy = "Simulated time stops while a goroutine waits for a mutex. Do not hold one across I/O or a sleep; a channel with room for one does the same job."
	case strings.HasPrefix(stuck.state, "IO wait"), strings.HasPrefix(stuck.state, "syscall"):
		remedy = "It uses a real socket or file. Take clients from Process.Redis, Process.DB and Process.HTTPClient, or dial with Process.Dial."
	}
	// The goroutines of net/http name no caller, but one that waits for them does.
	site := stuck.site()
	for _, g := range newestBubble() {
		if site == "" && slices.ContainsFunc(g.lines, func(line string) bool { return strings.HasPrefix(line, "net/") }) {
			site = g.site()
		}
	}
	return fmt.Errorf("the run hung: a goroutine is stuck in %s. %s%s", stuck.state, remedy, site)
}

// leakSite names the function that started a leaked goroutine: the first by name, so that it repeats.
func leakSite() string {
	var creators []string
	for _, g := range newestBubble() {
		if i := slices.IndexFunc(g.lines, func(line string) bool { return strings.HasPrefix(line, "created by ") }); i >= 0 {
			creator, _, _ := strings.Cut(g.lines[i], " in goroutine")
			creators = append(creators, "a goroutine "+creator)
		}
	}
	if len(creators) == 0 {
		return "a goroutine"
	}
	return slices.Min(creators)
}
