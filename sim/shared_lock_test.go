package sim_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
	"github.com/locksim/locksim/sim/workloads"
)

// takeShare keeps holders in a sorted set, as "weight:id" scored by deadline. A reader weighs 1, and a writer all there is.
var takeShare = redis.NewScript(`
local time = redis.call('time')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('zremrangebyscore', KEYS[1], 0, now)
local used = tonumber(string.match(ARGV[1], '^%d+'))
for _, holder in ipairs(redis.call('zrange', KEYS[1], 0, -1)) do
  used = used + string.match(holder, '^%d+')
end
if used > tonumber(ARGV[2]) then return 0 end
return redis.call('zadd', KEYS[1], now + ARGV[3], ARGV[1])`)

// giveShare answers 1 only for a holder whose lease was not over: ZREM alone would also find one that nobody has cleared away.
var giveShare = redis.NewScript(`
local time = redis.call('time')
redis.call('zremrangebyscore', KEYS[1], 0, time[1] * 1000 + math.floor(time[2] / 1000))
return redis.call('zrem', KEYS[1], ARGV[1])`)

// sharedLock is a user's polling semaphore or read-write lock, which has room for that weight.
type sharedLock struct {
	process *sim.Process
	room    int
}

const writersWeight = 100

func (l sharedLock) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	rdb, lease, weight := l.process.Redis(), l.process.Scenario().Lease, r.Permits
	if r.Read {
		weight = 1
	} else if weight == 0 {
		weight = writersWeight
	}
	holder := fmt.Sprint(weight, ":", rand.Text())
	for {
		until := time.Now().Add(lease * 9 / 10)
		taken, err := takeShare.Run(context.WithoutCancel(ctx), rdb, []string{r.Name}, holder, l.room, lease.Milliseconds()).Bool()
		if taken || err != nil {
			return sim.Hold{ValidUntil: func() time.Time { return until }, Unlock: func(ctx context.Context) error {
				if removed, err := giveShare.Run(ctx, rdb, []string{r.Name}, holder).Int(); removed == 1 || err != nil {
					return err
				}
				return sim.ErrNotHeld
			}}, err
		}
		if r.Try {
			return sim.Hold{}, sim.ErrBusy
		}
		select {
		case <-ctx.Done():
			return sim.Hold{}, sim.ErrBusy
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func ownSharedLock(permits, room int) sim.Lock {
	return sim.Lock{
		Name: "own", Permits: permits, ReadWrite: permits == 0, NoFixedLease: true,
		Open: func(p *sim.Process) sim.Locker { return sharedLock{p, room} },
		Records: func(name string, get func(string) sim.Stored) (records []sim.Record) {
			for holder, deadline := range get(name).Scores {
				records = append(records, sim.Record{Owner: holder, Expires: time.UnixMilli(int64(deadline))})
			}
			return records
		},
	}
}

func TestAnInheritedRecordLapsesOnTime(t *testing.T) {
	s := alone(func(run *sim.Run) {
		firstRound(run, func(*sim.Process) sim.Handler {
			return func(th *sim.Thread) error {
				hold, err := th.Lock(th.Context(), sim.Request{Name: "a", Permits: 1})
				if err != nil {
					return err
				}
				return errors.Join(th.Sleep(th.Context(), time.Minute), hold.Unlock())
			}
		})
	})
	s.Lock, s.Topology, s.Lease, s.Faults = ownSharedLock(3, 3), sim.Sentinel, 20*time.Second, []faults.Kind{faults.Failover}
	plan := faults.Plan{{Kind: faults.Failover, At: 5 * time.Second, Length: 5 * time.Second, Detect: time.Second}}
	events := mustPlay(t, s, sim.Trial{Faults: plan}).History.Events
	inherited := slices.IndexFunc(events, func(e model.Event) bool { return e.Kind == model.Stored && e.Cause == "failover" })
	lapsed := slices.IndexFunc(events, func(e model.Event) bool { return e.Kind == model.Removed && e.Cause == "expired" })
	if inherited < 0 || lapsed < 0 || events[lapsed].At > events[inherited].Until+time.Millisecond {
		t.Errorf("the record is inherited at event %d, and lapses at %d of %+v", inherited, lapsed, events)
	}
}

func TestAUsersOwnSharedLocksAreJudged(t *testing.T) {
	for _, c := range []struct {
		permits, room int
		broken        string
	}{
		{3, 3, ""},
		{3, 4, "exclusion"},
		{3, 2, "outcome liveness"},
		{0, writersWeight, ""},
		{0, writersWeight + 1, "exclusion data"},
	} {
		s := sim.Scenario{Workload: workloads.Contract(), Topology: sim.Single, Lease: 3 * time.Second, Hold: 2 * time.Second, Think: time.Second, Rounds: 4}
		s.Faults = []faults.Kind{faults.Evict, faults.Pause, faults.Crash}
		s.Lock = ownSharedLock(c.permits, c.room)
		found := map[string]string{}
		missing := func() (properties []string) {
			for property := range strings.FieldsSeq(c.broken) {
				if found[property] == "" {
					properties = append(properties, property)
				}
			}
			return properties
		}
		for seed := uint64(1); seed <= 40 && c.broken == "" || seed <= 300 && len(missing()) > 0; seed++ {
			result, err := s.Play(t, sim.Trial{Seed: seed})
			if err != nil && c.broken == "" {
				t.Fatal(err)
			}
			for _, v := range result.Verdicts {
				if v.Status == model.Broken {
					found[string(v.Property)] = v.Violations[0].Text
				}
			}
		}
		if len(missing()) > 0 || c.broken == "" && len(found) > 0 {
			t.Errorf("%d permits, with room for %d: want %q broken, got %q", c.permits, c.room, c.broken, found)
		}
	}
}
