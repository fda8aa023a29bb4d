package picture

import (
	"strings"

	"github.com/locksim/locksim/model"
)

// exchange is a request and its replies, of which a pipeline has several.
type exchange struct {
	request string
	replies []string
}

type exchangeID struct {
	client, node string
	number       int64
}

// exchangesIn pairs messages by their numbers alone. Their order says nothing: a client has many
// connections, a reply can be late or lost, and a server also sends what nobody asked for.
func exchangesIn(events []model.Event) map[exchangeID]exchange {
	all := map[exchangeID]exchange{}
	for _, e := range events {
		if e.Kind != model.Message || e.Version == 0 {
			continue
		}
		id := exchangeID{e.Client, e.Node, e.Version}
		x := all[id]
		switch {
		case !e.Reply:
			x.request = e.Text
		case e.Cause != "":
			x.replies = append(x.replies, e.Text+" (never arrived)")
		default:
			x.replies = append(x.replies, e.Text)
		}
		all[id] = x
	}
	return all
}

func (d *drawing) addArrows(events []model.Event) {
	exchanges := exchangesIn(events)
	for _, e := range events {
		if e.Kind != model.Message {
			continue
		}
		caller := d.holderLane(e.Hold)
		if caller == 0 {
			caller = d.processLane(e.Client)
		}
		arrow := item{
			Kind: "request", Lane: caller, Peer: d.nodeLane(e.Node), Owner: caller, From: micro(e.Sent), To: micro(e.At),
			Weight: d.weigh(e.Hold, e.Name), Tip: d.text(e.Text), Label: d.text(e.Cause),
		}
		if x := exchanges[exchangeID{e.Client, e.Node, e.Version}]; e.Reply {
			arrow.Kind, arrow.Lane, arrow.Peer, arrow.Answer = "reply", arrow.Peer, arrow.Lane, d.text(x.request)
		} else {
			arrow.Answer = d.text(strings.Join(x.replies, "; "))
		}
		d.Arrows = append(d.Arrows, arrow)
	}
}
