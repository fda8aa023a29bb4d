package sim_test

import (
	"strings"
	"testing"

	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// The pages pair a reply with its request by number.
func TestATracedReplyHasTheNumberOfItsRequest(t *testing.T) {
	// A request, and what its reply and no other starts with.
	telling := map[string]string{"SUBSCRIBE": `["subscribe"`, "connect": "session"}
	seen := map[string]bool{}
	for _, name := range []string{"lockimpl/sentinel", "zookeeper/ensemble"} {
		for seed := range uint64(6) {
			s := pinnedScenarios()[name]
			s.Rounds = 2
			requests := map[int64]model.Event{}
			for _, e := range mustPlay(t, s, sim.Trial{Seed: seed + 1, Trace: true}).History.Events {
				request, known := requests[e.Version]
				switch {
				case e.Kind != model.Message:
				case !e.Reply:
					if known || e.Version == 0 {
						t.Fatalf("%s: %+v has no number of its own", name, e)
					}
					requests[e.Version] = e
				case strings.HasPrefix(e.Text, `["message"`) || strings.HasPrefix(e.Text, "/locks/"):
					if seen["push in "+name] = true; e.Version != 0 {
						t.Fatalf("%s: nobody asked for %+v", name, e)
					}
				case !known || request.Client != e.Client || request.Node != e.Node || request.At > e.Sent:
					t.Fatalf("%s: %+v does not answer %+v", name, e, request)
				default:
					for command, reply := range telling {
						asked := strings.HasPrefix(request.Text, command)
						if asked != strings.HasPrefix(e.Text, reply) && e.Text != "the session has expired" {
							t.Fatalf("%s: %q answers %q", name, e.Text, request.Text)
						}
						if asked {
							seen[command] = true
						}
					}
				}
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("want both telling requests and a push from each back end, saw only %v", seen)
	}
}
