package locks

import (
	"context"
	"sync"

	"github.com/locksim/locksim/sim"
)

// Local is a mutex for each name in each process: right with one process, and wrong with two.
func Local() sim.Lock {
	return sim.Lock{
		Name: "local", About: "a mutex in each process: right with one process, wrong with two",
		Topologies: sim.Topologies(),
		Keys:       func(string) sim.Keys { return sim.Keys{} },
		Open:       func(*sim.Process) sim.Locker { return &local{} },
	}
}

// local keeps channels with room for one, because simulated time stops while anyone waits for a sync.Mutex.
type local struct{ byName sync.Map }

func (l *local) Lock(ctx context.Context, r sim.Request) (sim.Hold, error) {
	stored, _ := l.byName.LoadOrStore(r.Name, make(chan struct{}, 1))
	mutex := stored.(chan struct{})
	hold := sim.Hold{Unlock: func(context.Context) error {
		<-mutex
		return nil
	}}
	select {
	case mutex <- struct{}{}:
		return hold, nil
	default:
	}
	if r.Try {
		return sim.Hold{}, sim.ErrBusy
	}
	select {
	case mutex <- struct{}{}:
		return hold, nil
	case <-ctx.Done():
		return sim.Hold{}, sim.ErrBusy
	}
}
