package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/locksim/locksim/internal/fence"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Table describes the rows of a Store: numbers, by key.
type Table struct {
	Initial  int64                    // of a row that was never written
	Describe func(value int64) string // a value in words, for reports; optional
}

// Store is shared data that the checkers can see into, so that a broken invariant can be traced to its cause.
// Its calls are a careful caller's: none starts unless the hold will outlast it, and none is waited for beyond the hold.
type Store struct {
	run     *Run
	table   Table
	service *Service // nil if the data is in Redis
	rule    fence.Rule
	rows    map[string]*row
	log     []Write
	writes  int64 // numbers those applied
	inRedis *redisStore
}

// Write is one entry in a Store's log.
type Write struct {
	Key   string
	Value int64
}

type row struct {
	value, version int64
	guard          fence.Guard
}

// Database adds the scenario's store: a database with its fencing mode, or Redis. A run has at most one.
func (r *Run) Database(table Table) *Store {
	rule := fence.Rule{Write: r.scenario.Fence == FenceWrite, Claim: r.scenario.Fence == FenceClaim}
	s := &Store{run: r, table: table, rule: rule, rows: map[string]*row{}}
	if r.scenario.Store == InRedis {
		s.inRedis = newRedisStore(s)
	} else {
		s.service = r.Service("database")
	}
	return s
}

// Gateway adds an outside party, which knows nothing of tokens. If the scenario
// is Idempotent, it takes each key as an idempotency key, and refuses a second write to it.
func (r *Run) Gateway(table Table) *Store {
	return &Store{run: r, table: table, rule: fence.Rule{Once: r.scenario.Idempotent}, rows: map[string]*row{}, service: r.Service("gateway")}
}

// Peek returns a row's value without a call, for choosing work and for invariants.
func (s *Store) Peek(key string) (value int64) {
	s.run.k.Locked(func() { value = s.row(key).value })
	return value
}

// Log returns the writes that the store has applied and still has, in order.
func (s *Store) Log() (log []Write) {
	s.run.k.Locked(func() {
		if log = slices.Clone(s.log); s.inRedis != nil {
			log = s.inRedis.survivors()
		}
	})
	return log
}

func (s *Store) row(key string) *row {
	if s.rows[key] == nil {
		s.rows[key] = &row{value: s.table.Initial}
	}
	return s.rows[key]
}

func (s *Store) describe(value int64) string {
	if s.table.Describe == nil {
		return strconv.FormatInt(value, 10)
	}
	return s.table.Describe(value)
}

var (
	errRefused  = errors.New("the store refused")
	errTooLate  = errors.New("the hold would end before the call")
	longestCall = 10 * kernel.MaxLatency // without faults, redirects and all
)

// prepare is the check just before a call.
func (h *Held) prepare(op observe.Op) (call *observe.Call, at time.Duration, err error) {
	if !h.thread.step(func(k *observe.World) { call, at = new(*h.call), k.Now() }) {
		return nil, 0, errRunOver
	}
	call.Op, call.Done, call.Parts = op, false, nil
	if err := h.ctx.Err(); err != nil {
		return nil, 0, err
	}
	if h.hold.ValidUntil != nil && time.Until(h.hold.ValidUntil()) < longestCall {
		return nil, 0, errTooLate
	}
	return call, at, nil
}

func (s *Store) record(h *Held, e model.Event) {
	e.Client, e.Thread, e.Hold, e.Token = h.call.Client.Name, h.call.Thread, h.call.Hold, h.Token()
	if s.table.Describe != nil {
		e.Text = s.table.Describe(e.Value)
	}
	s.run.k.Log(e)
}

// Read returns a row's value. Under FenceClaim it claims the row too, and fails if a higher token has.
func (s *Store) Read(h *Held, key string) (int64, error) {
	call, _, err := h.prepare(observe.StoreRead)
	if err != nil {
		return 0, err
	}
	if s.inRedis != nil {
		return s.inRedis.read(h, call, key)
	}
	var value int64
	var refusal error
	err = s.service.exchange(h.ctx, h.thread, call, "read "+key, func() string {
		row := s.row(key)
		if !row.guard.Read(s.rule, call.Root, h.Token()) {
			s.run.k.Reached("fence refused a claim")
			s.run.k.Note(s.service.host.Name, fmt.Sprintf("the database refuses %s's claim on %s: its token is stale", call.Client.Name, key))
			refusal = errRefused
			return "refused"
		}
		value = row.value
		s.record(h, model.Event{Kind: model.Read, Node: s.service.host.Name, Name: key, Value: value, Version: row.version})
		return s.describe(value)
	})
	if err != nil {
		return 0, err
	}
	return value, refusal
}

// Write sets a row's value. After an error the write may have been applied, or may still be.
func (s *Store) Write(h *Held, key string, value int64) error {
	call, sent, err := h.prepare(observe.StoreWrite)
	if err != nil {
		return err
	}
	e := model.Event{Kind: model.Write, Name: key, Value: value, Sent: sent, Guarded: s.rule.Claim || s.rule.Once}
	if s.inRedis != nil {
		return s.inRedis.write(h, call, e)
	}
	err = s.service.exchange(h.ctx, h.thread, call, "write "+key+" = "+s.describe(value), func() string {
		e.Node = s.service.host.Name
		if !s.row(key).guard.Write(s.rule, h.Token()) {
			s.run.k.Reached("store refused a write")
			e.Result = model.Refused
			s.record(h, e)
		} else {
			s.log = append(s.log, Write{key, value})
			e.Result = model.OK
			s.applied(h, e)
		}
		return string(e.Result)
	})
	if err == nil && e.Result == model.Refused {
		return errRefused
	}
	return err
}

// applied numbers and records a write that took effect.
func (s *Store) applied(h *Held, e model.Event) (version int64) {
	s.writes++
	row := s.row(e.Name)
	row.value, row.version, e.Version = e.Value, s.writes, s.writes
	if h.noticed || h.unlocked {
		s.run.k.Reached("write landed after its hold ended")
	}
	s.record(h, e)
	return s.writes
}
