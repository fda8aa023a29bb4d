package redisset_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
)

func TestALockInAnotherDatabaseIsWatchedReplicatedAndEvicted(t *testing.T) {
	plan := faults.Plan{
		{Kind: faults.Failover, Mode: faults.Killed, At: 3 * second, Detect: 5 * second, Length: 10 * second},
		{Kind: faults.Evict, At: 40 * second},
	}
	for _, protocol := range []int{2, 3} {
		h := play(t, sentinel, plan, func(zero user) {
			three := zero.with(redis.UniversalOptions{DB: 3, Protocol: protocol, Username: "orders", Password: "secret", SentinelPassword: "secret"})
			defer three.Close()
			three.put(key, lease)
			zero.wantKey(key, false)
			zero.put(key, lease)
			zero.sleepUntil(30 * second)
			three.wantKey(key, true)
			zero.sleepUntil(50 * second)
			three.wantKey(key, false)
			zero.wantKey(key, true)
		})
		h.wantCauses(t, model.Stored, "", "failover")
		h.wantCauses(t, model.Lost, "evict")
	}
}

func TestAPopWaitsOnTheSimulatedClock(t *testing.T) {
	play(t, sentinel, nil, func(u user) {
		err := u.BLPop(u.ctx, 20*second, "jobs").Err()
		if took := time.Since(u.start).Round(second); !errors.Is(err, redis.Nil) || took != 20*second {
			t.Errorf("an empty list gave %v after %v, want nil after 20s", err, took)
		}
		time.AfterFunc(5*second, func() { u.RPush(u.ctx, "jobs", "first") })
		job, err := u.BLPop(u.ctx, 0, "jobs").Result()
		if took := time.Since(u.start).Round(second); fmt.Sprint(job) != "[jobs first]" || took != 25*second {
			t.Errorf("got %v, %v at %v, want the job at 25s", job, err, took)
		}
		u.sleepUntil(30 * second) // for the pusher's reply
	})
}

func TestAPopFollowsItsKey(t *testing.T) {
	for _, fault := range []faults.Fault{
		{Kind: faults.Reshard, At: second, Length: second},
		{Kind: faults.Failover, Mode: faults.CutOff, At: second, Detect: second, Length: 3 * second},
	} {
		config := cluster
		if fault.Kind == faults.Failover {
			config = sentinel
		}
		play(t, config, faults.Plan{fault}, func(u user) {
			time.AfterFunc(20*second, func() { u.RPush(u.ctx, "{lock}jobs", "first") })
			var job []string
			var err error
			for try := 0; job == nil && try < 2; try++ { // go-redis does not retry after UNBLOCKED
				job, err = u.BLPop(u.ctx, time.Minute, "{lock}jobs").Result()
			}
			if took := time.Since(u.start).Round(second); len(job) != 2 || took != 20*second {
				t.Errorf("after a %s: got %v, %v at %v, want the job at 20s", fault.Kind, job, err, took)
			}
			u.sleepUntil(30 * second)
		})
	}
}

func TestSentinelLeadsAReaderToAReplica(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		play(t, sentinel, nil, func(writer user) {
			reader := writer.with(redis.UniversalOptions{ReadOnly: true, Protocol: protocol})
			defer reader.Close()
			writer.put(key, lease)
			writer.sleepUntil(second)
			reader.wantKey(key, true)
			if info := reader.InfoMap(reader.ctx, "replication"); info.Item("Replication", "master_link_status") != "up" {
				t.Errorf("RESP%d: the reader's server is no linked replica: %v", protocol, info)
			}
		})
	}
}
