package model

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func TestVisualize(t *testing.T) {
	const markup = "</script><img/src=x>"
	h := script(Setup{}, strings.Replace(twoHolders, "0 lock 1", "0 lock 1 client="+markup, 1)+
		"40 fault fault=1 cause=evict text="+markup+"; 45 fault-end fault=1; 40 lost 1 cause=evict; 0 lock 3 name=y; 1 locked 3 name=y")
	var page strings.Builder
	if err := h.Visualize(&page, "x"); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(page.String(), "<img") {
		t.Error("a user's markup is in the page")
	}
	var data struct {
		Partitions []struct {
			History               []struct{ Description string }
			PartialLinearizations [][]struct{ StateDescription string }
		}
		Annotations []struct {
			Description string
			Start, End  int
		}
	}
	_, text, _ := strings.Cut(page.String(), "const data = ")
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&data); err != nil {
		t.Fatal(err)
	}
	if len(data.Partitions) != 1 || len(data.Partitions[0].History) != 4 {
		t.Fatalf("want the four steps of x alone, got %+v", data.Partitions)
	}
	// Only the first grant linearizes, although the second has an excuse.
	if legal := data.Partitions[0].PartialLinearizations[0]; len(legal) != 1 || !strings.Contains(legal[0].StateDescription, "&lt;img") {
		t.Errorf("want one state, with its markup escaped, got %+v", legal)
	}
	if fault := data.Annotations[len(data.Annotations)-1]; fault.Description != "evict" || fault.End <= fault.Start {
		t.Errorf("the fault is drawn as %+v", fault)
	}
}

func TestVisualizeNamesItsRows(t *testing.T) {
	var page strings.Builder
	h := script(Setup{}, "0 lock 1 client=web; 1 locked 1; 2 lock 2 client=cron thread=1; 3 lock 3 client=cron thread=2")
	if err := h.Visualize(&page); err != nil {
		t.Fatal(err)
	}
	if want := `nameRows(["web","cron thread 1","cron thread 2"])`; !strings.Contains(page.String(), want) {
		t.Errorf("the page lacks %s", want)
	}
}

func TestVisualizeRefuses(t *testing.T) {
	for want, h := range map[string]History{"nothing to draw": {}, "more than 5000": goodHistory(1, 2, 3*maxDrawn)} {
		if err := h.Visualize(io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
