package lockimpl

import (
	"context"
	"time"
)

// cleanUp is a release that goes on in the background.
type cleanUp struct {
	done chan struct{}
	err  error // why it gave up, once it is done
}

// cleanUp keeps sending a release until Redis answers or the lease has done the job.
func (m *Mutex) cleanUp(ctx context.Context, req request, o *owner) *cleanUp {
	c := m.client
	ctx = context.WithoutCancel(ctx)
	u := &cleanUp{done: make(chan struct{})}
	c.running.Go(func() {
		defer close(u.done)
		time.Sleep(stagger(o.serial))
		giveUp := time.Now().Add(max(m.lease, c.lease))
		for try := 1; ; try++ {
			r := c.ask(ctx, req, c.requestTimeout())
			if r.err == nil {
				if r.number(0) == statusAbsent {
					c.loseInBackground(o)
				}
				return
			}
			if !transient(r.err) || time.Now().After(giveUp) || c.sleep(ctx, c.backoff(try), nil) != nil {
				u.err = r.err
				c.warn("lock clean-up failed", named(m.name, r.err))
				return
			}
		}
	})
	return u
}

// awaitCleanUps reports whether Redis has answered them all, for which it waits only a moment.
func awaitCleanUps(cleanUps ...*cleanUp) (clean bool) {
	impatience := time.After(cleanupGrace)
	clean = true
	for _, u := range cleanUps {
		select {
		case <-u.done:
			clean = clean && u.err == nil
		case <-impatience:
			return false
		}
	}
	return clean
}
