package redisnode

import "sync"

// maxIdle bounds a pool. A run borrows at most one of each kind for each node.
const maxIdle = 16

// A pool keeps costly objects from one run to the next. Unlike sync.Pool it survives the garbage
// collections between runs. Its objects cross synctest bubbles, so they must use no channel or timer.
type pool[T any] struct {
	mu   sync.Mutex
	idle []*T
}

func (p *pool[T]) get(build func() *T) *T {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		return build()
	}
	object := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	return object
}

func (p *pool[T]) put(object *T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdle {
		p.idle = append(p.idle, object)
	}
}
