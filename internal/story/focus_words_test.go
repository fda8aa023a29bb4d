package story_test

import (
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/story"
	"github.com/locksim/locksim/model"
)

func TestStoryKeepsToTheOrderThatIsNamed(t *testing.T) {
	for _, locks := range [][]string{nil, {"lock:order-1", "lock:order-2"}} {
		var events []model.Event
		for _, name := range locks {
			events = append(events, model.Event{Kind: model.Stored, Name: name})
		}
		for i, note := range []struct {
			transaction int64
			text        string
		}{
			{0, "gateway gets POST /charges/order-1?try=2 from client-1"},
			{0, "gateway gets POST /charges/order-2 from client-2"},
			{0, `gateway gets POST /refunds ({"id":"order-2"}) from client-2`},
			{7, "db runs client-1's BEGIN"},
			{8, "db runs client-2's BEGIN"},
			{7, "db runs client-1's DELETE FROM carts WHERE id='order-1'"},
			{8, "db runs client-2's DELETE FROM carts WHERE id='order-2'"},
			{7, "db runs client-1's COMMIT"},
			{8, "db runs client-2's COMMIT"},
			{0, "db runs client-3's DELETE FROM carts"},
		} {
			events = append(events, model.Event{At: time.Duration(i), Kind: model.Note, Version: note.transaction, Text: note.text})
		}
		h := model.History{Events: append(events, model.Event{At: time.Second, Kind: model.Breach})}
		told := strings.Join(story.Tell(h, model.Violation{At: time.Second, Text: "order-1 was charged 2 times"}), "\n")
		if strings.Count(told, "client-1") != 4 || strings.Contains(told, "client-2") || !strings.Contains(told, "client-3") {
			t.Errorf("with the locks %q, the story is\n%s", locks, told)
		}
	}
}
