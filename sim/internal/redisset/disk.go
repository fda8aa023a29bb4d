package redisset

import (
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/sim/internal/redisnode"
)

// disk is an append-only file: the data as of a second ago, and the writes since.
type disk struct {
	saved  map[string]*redisnode.Value
	offset int64
	recent []timedWrite
}

type timedWrite struct {
	at time.Duration
	redisnode.Write
}

func (d *disk) append(now time.Duration, w redisnode.Write) {
	d.syncUpTo(now - time.Second)
	d.recent = append(d.recent, timedWrite{now, w})
}

func (d *disk) syncUpTo(limit time.Duration) {
	if d.saved == nil {
		d.saved = map[string]*redisnode.Value{}
	}
	n := 0
	for ; n < len(d.recent) && d.recent[n].at <= limit; n++ {
		for _, c := range d.recent[n].Changes {
			if c.Value == nil {
				delete(d.saved, c.Key)
			} else {
				d.saved[c.Key] = c.Value
			}
		}
		d.offset = d.recent[n].Offset
	}
	if n == len(d.recent) {
		d.recent = d.recent[:0]
	} else {
		d.recent = d.recent[n:]
	}
}

// recover returns what a server that stops now will find when it starts.
func (d *disk) recover(now time.Duration, keeps faults.Mode) (map[string]*redisnode.Value, int64) {
	switch keeps {
	case faults.KeepAlways:
		d.syncUpTo(now)
	case faults.KeepEverysec:
		d.syncUpTo(now - time.Second)
	default:
		return map[string]*redisnode.Value{}, 0
	}
	return d.saved, d.offset
}
