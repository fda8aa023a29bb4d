package sim

import (
	"time"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Stored is what a Redis server has under one key. It is zero if the key does not exist.
type Stored struct {
	Exists  bool
	Text    string             // of a string
	Fields  map[string]string  // of a hash
	Scores  map[string]float64 // of a sorted set; the members of a set or a list have 0
	Expires time.Time          // on the server's clock; zero if it has no TTL
}

// Record is one holder of a name, as a server has it.
type Record struct {
	Owner   string    // a text of its own, which its requests have as an argument
	Expires time.Time // on the server's clock; zero for never
}

// watched returns all that the simulator knows of where a name lives.
func (l Lock) watched(name string) observe.Keys {
	keys := l.keys(name)
	watched := observe.Keys{Lock: keys.Lock, Queue: keys.Queue, Counter: keys.Counter}
	if l.Records != nil {
		watched.Records = func(get func(key string) observe.Stored) (records []observe.Holding) {
			for _, r := range l.Records(name, func(key string) Stored { return Stored(get(key)) }) {
				records = append(records, observe.Holding(r))
			}
			return records
		}
	}
	return watched
}

// Once adds a job that must run at most once for each tick, and that leaves a marker under that key in Redis.
// Call ran as the job begins. A second call for one tick violates the data property, and is excused if Redis had lost the marker.
func (r *Run) Once(marker string) (ran func(p *Process, tick int64)) {
	r.k.Locked(func() { r.k.Topology.Watch(marker, observe.Keys{Lock: marker, Marker: true}) })
	return func(p *Process, tick int64) {
		p.host.Post(kernel.Order{Rank: kernel.RankRecord, ID: tick}, func() {
			r.jobRan = true
			r.k.Log(model.Event{Kind: model.Ran, Client: p.host.Name, Name: marker, Value: tick})
		})
	}
}
