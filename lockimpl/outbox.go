package lockimpl

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// lanes is how many round trips may be under way before further requests wait, and go together.
	lanes      = 2
	maxParcels = 32
	// gatherLimit is the longest that they wait, so that a slow round trip holds up no other request.
	// It is no round number, and so ties with no other timer.
	gatherLimit = 997_003 * time.Nanosecond
	// enoughParcels wait for no lane, so that Redis has its next pipeline before it has finished the last.
	// They leave after lastCall, so that the requests of one instant fare alike. That is longer than any stagger.
	enoughParcels = 16
	lastCall      = 1_009 * time.Nanosecond
	// courierLife is how long a goroutine that sends requests is kept for further ones. Starting one costs a fifth of a round trip.
	courierLife = 100 * time.Millisecond
)

// outbox sends the requests of lock calls and releases: a lone one at once, and those of a crowd in pipelines.
type outbox struct {
	client *Client
	idle   chan func() // couriers wait here

	mu       sync.Mutex
	underWay []time.Time // when each recent round trip began
	waiting  []*parcel
	timer    *time.Timer

	lastAlarm   context.Context
	lastAlarmAt time.Time
}

// alarm returns a context that ends when a request's time is up. Setting a timer may wake a thread, so the requests of a moment share one.
func (o *outbox) alarm(now time.Time, timeout time.Duration) (alarm context.Context, stop context.CancelFunc) {
	deadline := now.Add(timeout)
	if timeout != o.client.requestTimeout() {
		return context.WithDeadline(context.Background(), deadline)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastAlarm == nil || deadline.After(o.lastAlarmAt) {
		o.lastAlarmAt = deadline.Add(alarmSlack(timeout))
		o.lastAlarm, stop = context.WithDeadline(context.Background(), o.lastAlarmAt)
		_ = stop // there are a thousand at most, and each goes when it ends
	}
	return o.lastAlarm, func() {}
}

// parcel is a request whose caller waits on another goroutine.
type parcel struct {
	request
	ctx     context.Context // ends when the caller has left
	replies chan reply
}

// deliver passes on the reply. If the caller has left, the owner's other holds still need to know of a loss.
func (p *parcel) deliver(c *Client, r reply) {
	select {
	case p.replies <- r:
	case <-p.ctx.Done():
		if p.recounts != nil && r.err == nil && r.number(0) == statusAbsent {
			c.loseInBackground(p.recounts)
		}
	}
}

// takeLane reports whether a request may go alone. If so, the caller owes a call of leaveLane. It needs o.mu.
func (o *outbox) takeLane(now time.Time) bool {
	o.underWay = slices.DeleteFunc(o.underWay, func(began time.Time) bool { return now.Sub(began) >= gatherLimit })
	busy := 0
	for _, began := range o.underWay {
		if began.Before(now) { // so that requests of one instant fare alike, whichever comes first
			busy++
		}
	}
	if busy >= lanes || len(o.waiting) > 0 {
		return false
	}
	o.underWay = append(o.underWay, now)
	return true
}

// takeFreeLane is takeLane for a caller that sends its request itself.
func (o *outbox) takeFreeLane(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.takeLane(now)
}

func (o *outbox) post(p *parcel, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.takeLane(now) {
		o.carry([]*parcel{p}, now)
	} else if o.waiting = append(o.waiting, p); len(o.waiting) == 1 {
		o.timer = time.AfterFunc(gatherLimit, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.sendWaiting()
		})
	} else if len(o.waiting) == enoughParcels {
		o.timer.Reset(lastCall)
	}
}

// leaveLane sends what has waited meanwhile, unless other round trips still fill the lanes.
func (o *outbox) leaveLane(began time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.underWay, began.Equal); i >= 0 {
		o.underWay = slices.Delete(o.underWay, i, i+1)
	}
	if len(o.underWay) < lanes {
		o.sendWaiting()
	}
}

// sendWaiting needs o.mu.
func (o *outbox) sendWaiting() {
	if len(o.waiting) == 0 {
		return
	}
	o.timer.Stop()
	// In an order that does not depend on which goroutine came first.
	slices.SortStableFunc(o.waiting, func(a, b *parcel) int {
		return cmp.Or(cmp.Compare(a.keys[0], b.keys[0]), cmp.Compare(a.sender(), b.sender()), cmp.Compare(a.script.hash, b.script.hash))
	})
	now := time.Now()
	for parcels := range slices.Chunk(o.waiting, maxParcels) {
		o.underWay = append(o.underWay, now)
		o.carry(parcels, now)
	}
	o.waiting = nil
}

// withdraw takes back a parcel that has not left, so that none is sent once Close has returned.
func (o *outbox) withdraw(p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.waiting, p); i >= 0 {
		if o.waiting = slices.Delete(o.waiting, i, i+1); len(o.waiting) == 0 {
			o.timer.Stop()
		}
	}
}

// carry has a courier take the parcels, in the lane that they have had since then.
func (o *outbox) carry(parcels []*parcel, since time.Time) {
	c := o.client
	job := func() {
		if len(parcels) > 1 {
			c.sendTogether(parcels, sync.OnceFunc(func() { o.leaveLane(since) }))
			return
		}
		r := c.send(parcels[0].ctx, parcels[0].request)
		o.leaveLane(since)
		parcels[0].deliver(c, r)
	}
	select {
	case o.idle <- job:
	default:
		c.running.Go(func() { o.courier(job) })
	}
}

func (o *outbox) courier(job func()) {
	life := time.NewTimer(courierLife)
	defer life.Stop()
	for {
		job()
		select {
		case job = <-o.idle:
		case <-life.C:
			return
		case <-o.client.life.Done():
			return
		}
	}
}

// sendTogether makes a pipeline for each node, and keeps those that wait for replicas apart. It calls answered before it delivers any reply.
func (c *Client) sendTogether(parcels []*parcel, answered func()) {
	type route struct {
		node  redis.UniversalClient
		acked bool
	}
	var routes []route
	byRoute := map[route][]*parcel{}
	for _, p := range parcels {
		node, err := c.nodeFor(p.ctx, p.keys[0])
		if err != nil {
			answered()
			c.lookForPrimary(p.ctx, err)
			p.deliver(c, reply{err: err})
			continue
		}
		r := route{node, p.acked && c.acks > 0}
		if byRoute[r] = append(byRoute[r], p); len(byRoute[r]) == 1 {
			routes = append(routes, r)
		}
	}
	for i, r := range routes {
		if i < len(routes)-1 {
			c.running.Go(func() {
				time.Sleep(stagger(uint64(i)))
				c.sendPipeline(r.node, byRoute[r], answered)
			})
		} else {
			c.sendPipeline(r.node, byRoute[r], answered)
		}
	}
}

func (c *Client) sendPipeline(node redis.UniversalClient, parcels []*parcel, answered func()) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parcels[0].ctx), c.requestTimeout())
	defer cancel()
	reqs := make([]request, len(parcels))
	for i, p := range parcels {
		reqs[i] = p.request
		reqs[i].caller = p.ctx
	}
	looked := false
	for i, r := range c.pipeline(ctx, node, reqs, false) {
		answered()
		if r.err != nil && !looked {
			looked = true
			c.lookForPrimary(c.life, r.err)
		}
		p := parcels[i]
		if addr, _ := redirection(r.err); addr != "" && c.cluster != nil {
			c.running.Go(func() {
				time.Sleep(stagger(uint64(i)))
				p.deliver(c, c.send(p.ctx, p.request))
			})
			continue
		}
		p.deliver(c, timedOut(ctx, r))
	}
}
