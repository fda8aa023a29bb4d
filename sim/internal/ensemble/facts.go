package ensemble

import (
	"path"
	"slices"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/zkserver"
)

// factNode stands for all three servers: a fact is true once a majority has committed it.
const factNode = "ensemble"

// facts turns committed writes into the history's server facts.
type facts struct {
	k          *observe.World
	lines      map[string]*line // by the path of the lock's parent node
	contenders []*contender     // oldest first
}

// line is the sequential nodes under one lock's path. The first has the lock.
type line struct {
	name       string
	contenders []*contender
}

type contender struct {
	line     *line
	path     string
	session  int64
	hold     int64
	stored   bool
	answered bool // a reply has gone out since it became the first
}

// Watch implements observe.Topology. Keys.Lock is the path under which contenders create their nodes.
func (f *facts) Watch(name string, keys observe.Keys) string {
	if f.lines[keys.Lock] == nil {
		f.lines[keys.Lock] = &line{name: name}
	}
	return ""
}

func (f *facts) lineAbove(nodePath string) *line { return f.lines[path.Dir(nodePath)] }

// contenderOf returns the session's newest node in any line, or nil.
func (f *facts) contenderOf(session int64) *contender {
	for _, c := range slices.Backward(f.contenders) {
		if c.session == session {
			return c
		}
	}
	return nil
}

func (f *facts) record(w *entry, changes []zkserver.Change) {
	var by int64
	if w.call != nil {
		by = w.call.Hold
	}
	var changed []*line
	for _, change := range changes {
		l := f.lineAbove(change.Path)
		if l == nil {
			continue
		}
		changed = append(changed, l)
		if change.Sequential {
			f.join(&contender{line: l, path: change.Path, session: change.Owner, hold: by})
		} else if i := slices.IndexFunc(l.contenders, func(c *contender) bool { return c.path == change.Path }); i >= 0 {
			f.leave(l.contenders[i], w, by)
		}
	}
	// Only now, because a session's nodes all go at once.
	for _, l := range changed {
		if len(l.contenders) > 0 && !l.contenders[0].stored {
			c := l.contenders[0]
			c.stored = true
			f.dequeue(c, by, "")
			f.log(model.Event{Kind: model.Stored, By: by}, c)
		}
	}
}

func (f *facts) join(c *contender) {
	if slices.ContainsFunc(c.line.contenders, func(other *contender) bool { return other.session == c.session }) {
		f.k.Reached("zookeeper: a session queued behind its own node")
		f.k.Note(factNode, "a session creates a second node for "+c.line.name+", behind one that it has lost track of")
	}
	if !c.line.queues(c.hold) {
		f.log(model.Event{Kind: model.Queued, By: c.hold}, c)
	}
	c.line.contenders, f.contenders = append(c.line.contenders, c), append(f.contenders, c)
}

func (f *facts) leave(c *contender, w *entry, by int64) {
	is := func(other *contender) bool { return other == c }
	c.line.contenders, f.contenders = slices.DeleteFunc(c.line.contenders, is), slices.DeleteFunc(f.contenders, is)
	cause := "deleted"
	if w.broken.by != nil {
		cause = string(w.broken.by.Kind)
	} else if w.origin == nil {
		cause = "expired"
	}
	if !c.stored {
		f.dequeue(c, by, cause)
		return
	}
	f.log(model.Event{Kind: model.Removed, By: by, Cause: cause}, c)
	if w.broken.by != nil {
		f.log(model.Event{Kind: model.Lost, Cause: cause, Until: w.broken.until, Fault: w.broken.by.Number}, c)
	}
}

// queues reports whether a call has a node waiting. One that tried twice may have two, and the history shows them as one.
func (l *line) queues(hold int64) bool {
	return slices.ContainsFunc(l.contenders, func(c *contender) bool { return c.hold == hold && !c.stored })
}

func (f *facts) dequeue(c *contender, by int64, cause string) {
	if !c.line.queues(c.hold) {
		f.log(model.Event{Kind: model.Dequeued, By: by, Cause: cause}, c)
	}
}

func (f *facts) log(e model.Event, c *contender) {
	e.Node, e.Name, e.Hold = factNode, c.line.name, c.hold
	f.k.Log(e)
}
