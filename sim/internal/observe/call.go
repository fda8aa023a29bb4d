package observe

import "context"

// Op is what a Call is for.
type Op int

// The kinds of call.
const (
	Acquire Op = iota + 1
	Release
	StoreRead
	StoreWrite
	Query // or anything else that takes and frees nothing of its own
	Force // a forced unlock
)

// Call marks the requests that one call of a workload causes. It travels in the context.
type Call struct {
	Op     Op
	Client *Host
	Thread int
	Name   string // of the lock
	Hold   int64  // the lock call itself, or the hold that it acts for
	Root   int64  // the outermost hold that Hold re-enters, or Hold
	Done   bool   // it has returned
	// Parts are the calls for each name, itself first, if it is for several.
	Parts []*Call
	// Node is the server that last answered it.
	Node string
	// Answered, if set, sees each reply as the server sends it.
	Answered func(node string, reply []byte)
}

// All returns the call for each of its names.
func (c *Call) All() []*Call {
	if c.Parts == nil {
		return []*Call{c}
	}
	return c.Parts
}

// For returns its part for a name, or itself. It may be nil.
func (c *Call) For(name string) *Call {
	if c != nil {
		for _, part := range c.Parts {
			if part.Name == name {
				return part
			}
		}
	}
	return c
}

// Copy returns a call like c, with parts of its own.
func (c *Call) Copy() *Call {
	if c.Parts == nil {
		return new(*c)
	}
	parts := make([]*Call, len(c.Parts))
	for i, part := range c.Parts {
		parts[i] = new(*part)
		parts[i].Parts = parts
	}
	return parts[0]
}

type callKey struct{}

// WithCall marks the requests made with the returned context.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the mark in ctx, or nil. It is for client goroutines.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}
