package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// An Option configures a [Client].
type Option func(*settings)

type settings struct {
	lease           time.Duration
	acks            int
	permanentTokens bool
	hooks           Hooks
	logger          *slog.Logger
}

// WithLease sets how long a lock outlives a holder that has died. The watchdog renews it
// every third of that. The default is 30 s; it may be from 10 ms to a year.
func WithLease(d time.Duration) Option {
	return func(s *settings) { s.lease = d }
}

// WithReplicaAcks makes a grant or renewal count only once n replicas have it.
// A failover can still lose a hold if it promotes a replica that was not among them.
func WithReplicaAcks(n int) Option {
	return func(s *settings) { s.acks = n }
}

// WithPermanentTokens keeps each name's token counter for ever, as Redisson's fenced lock does.
// Sharing tokens with Java needs it.
func WithPermanentTokens() Option {
	return func(s *settings) { s.permanentTokens = true }
}

// WithHooks reports what the client does, for metrics.
func WithHooks(h Hooks) Option {
	return func(s *settings) { s.hooks = h }
}

// WithLogger logs losses and faults at Warn, and everything else at Debug. The default is silence.
func WithLogger(l *slog.Logger) Option {
	return func(s *settings) { s.logger = l }
}

func (s *settings) validate() error {
	if s.acks < 0 {
		return fmt.Errorf("lockimpl: WithReplicaAcks(%d): the count cannot be negative", s.acks)
	}
	return validateLease("WithLease", s.lease)
}

func validateLease(option string, d time.Duration) error {
	if d < minLease || d > maxLease {
		return fmt.Errorf("lockimpl: %s(%v): a lease must be from %v to a year", option, d, minLease)
	}
	return nil
}

// A MutexOption configures a [Mutex].
type MutexOption func(*leasing)

type leasing struct {
	lease time.Duration
	fixed bool // the watchdog leaves its holds alone
}

// WithFixedLease turns the watchdog off: each hold ends after d, unless it is unlocked before.
func WithFixedLease(d time.Duration) MutexOption {
	return func(l *leasing) { *l = leasing{d, true} }
}

// Hooks are called as things happen; any may be nil. They run on the goroutine that did the work,
// several at a time, so they must be quick, and must not call [Client.Close].
type Hooks struct {
	OnAcquire func(Event) // a lock call ended; Elapsed is how long it took
	OnRenew   func(Event) // a renewal was answered or failed; Elapsed is how long it took
	OnLost    func(Event) // a hold ended before it was unlocked; Elapsed is how long it was held
	OnRelease func(Event) // a hold's first Unlock ended; Elapsed is how long it was held
}

// Event is what a hook is told.
type Event struct {
	Name    string
	Owner   string // empty if a lock call failed
	Token   int64  // 0 if a lock call failed
	Elapsed time.Duration
	Err     error // nil on success
}

func (s *settings) report(hook func(Event), what string, e Event) {
	if hook != nil {
		hook(e)
	}
	if s.logger == nil {
		return
	}
	attrs := []slog.Attr{
		slog.String("name", e.Name), slog.String("owner", e.Owner),
		slog.Int64("token", e.Token), slog.Duration("elapsed", e.Elapsed),
	}
	level := slog.LevelDebug
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
		if !errors.Is(e.Err, ErrBusy) {
			level = slog.LevelWarn
		}
	}
	s.logger.LogAttrs(context.Background(), level, what, attrs...)
}

func (s *settings) warn(what string, err error) {
	if s.logger != nil {
		s.logger.Warn(what, "error", err)
	}
}
