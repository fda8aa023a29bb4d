package promises

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"

	"github.com/locksim/locksim/lockimpl"
)

// witness keeps what a client's hooks and logger are told.
type witness struct {
	mu     sync.Mutex
	events map[string][]lockimpl.Event
	log    bytes.Buffer
}

func (w *witness) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *witness) logged(words string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.log.String(), words)
}

func (w *witness) told(hook string) []lockimpl.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events[hook]
}

// hook notes its event under name, and then does what is given, if anything.
func (w *witness) hook(name string, then func()) func(lockimpl.Event) {
	w.events = map[string][]lockimpl.Event{}
	return func(e lockimpl.Event) {
		w.mu.Lock()
		w.events[name] = append(w.events[name], e)
		w.mu.Unlock()
		if then != nil {
			then()
		}
	}
}

func (w *witness) logger() lockimpl.Option {
	return lockimpl.WithLogger(slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

// options sets the logger and every hook, each with what it does besides under its name.
func (w *witness) options(then map[string]func()) []lockimpl.Option {
	hook := func(name string) func(lockimpl.Event) { return w.hook(name, then[name]) }
	hooks := lockimpl.Hooks{OnAcquire: hook("acquire"), OnRenew: hook("renew"), OnLost: hook("lost"), OnRelease: hook("release")}
	return []lockimpl.Option{lockimpl.WithHooks(hooks), w.logger()}
}
