package picture

import (
	"cmp"
	"slices"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

// laneOf returns the lane on which an event happened, or 0.
func (d *drawing) laneOf(e model.Event) int {
	switch e.Kind {
	case model.Lock, model.GiveUp, model.Locked, model.Extended, model.Notice, model.Unlock, model.Unlocked,
		model.Heard, model.Act, model.Acted, model.Wrong:
		return d.callerLane(e.Client, e.Thread)
	case model.Read, model.Write:
		return d.nodeLane(e.Node)
	case model.Lost:
		return d.nodeLane(cmp.Or(d.run.Heir(e), e.Node))
	case model.Breach:
		if e.Node == "" {
			return slices.IndexFunc(d.Lanes, func(l lane) bool { return l.Role == store }) + 1
		}
	}
	switch {
	case e.Node != "":
		return d.nodeLane(e.Node)
	case e.Client != "":
		return d.processLane(e.Client)
	}
	return 0
}

func (d *drawing) holderLane(hold int64) int {
	if c := d.run.Call(hold); c != nil {
		return d.callerLane(c.Client, c.Thread)
	}
	return 0
}

func (d *drawing) callerLane(process string, thread int) int {
	before := len(d.Lanes)
	at := d.lane(client, d.run.Caller(process, thread))
	if at > before && len(d.clientLanes[process]) < maxLanes {
		d.clientLanes[process] = append(d.clientLanes[process], at)
	}
	return at
}

// processLane is for what a process does on behalf of no one thread.
func (d *drawing) processLane(process string) int {
	if lanes := d.clientLanes[process]; len(lanes) > 0 {
		return lanes[0]
	}
	return d.callerLane(process, 0)
}

func (d *drawing) nodeLane(node string) int {
	if d.stores[node] {
		return d.lane(store, cmp.Or(node, "store"))
	}
	return d.lane(server, cmp.Or(node, "server"))
}

func (d *drawing) lane(r role, name string) int {
	l := lane{name, r}
	if d.lanes[l] == 0 {
		d.Lanes = append(d.Lanes, lane{story.Plain(story.Shorten(name, maxText)), r})
		d.lanes[l] = len(d.Lanes)
	}
	return d.lanes[l]
}
