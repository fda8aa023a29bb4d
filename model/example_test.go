package model_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/locksim/locksim/model"
)

// A failover loses web-1's record, and the new primary grants the lock to web-2.
var failover = model.History{Events: []model.Event{
	{At: 0, Kind: model.Lock, Client: "web-1", Name: "order:42", Hold: 1},
	{At: 1 * time.Second, Kind: model.Locked, Hold: 1, Result: model.OK},
	{At: 2 * time.Second, Kind: model.Lock, Client: "web-2", Name: "order:42", Hold: 2},
	{At: 3 * time.Second, Kind: model.Lost, Name: "order:42", Hold: 1, Cause: "failover", Until: 31 * time.Second},
	{At: 4 * time.Second, Kind: model.Locked, Hold: 2, Result: model.OK},
	{At: 6 * time.Second, Kind: model.Unlock, Hold: 2},
}}

func ExampleJudge() {
	verdict := model.Judge(failover).Of(model.Exclusion)
	fmt.Println(verdict.Status, verdict.Violations[0].Cause)
	fmt.Println(verdict.Violations[0].Text)
	// Output:
	// limit failover
	// Two callers held "order:42" at once, for 2.000s from 4.000s: web-1 (call 1), granted at 1.000s, and web-2 (call 2), granted at 4.000s. At 3.000s a fault (failover) left the lock's servers without the record of web-1 (call 1), before its lease was over.
}

func ExampleReadHistory() {
	history, err := model.ReadHistory(strings.NewReader(`
{"at": "2025-01-31T09:30:00.000Z", "kind": "lock", "call": "a1", "client": "web-1", "name": "order:42"}
{"at": "2025-01-31T09:30:00.002Z", "kind": "locked", "call": "a1", "result": "ok", "token": 8}
{"at": "2025-01-31T09:30:00.900Z", "kind": "unlock", "call": "a1"}
{"at": "2025-01-31T09:30:00.500Z", "kind": "lock", "call": "b1", "client": "web-2", "name": "order:42"}
{"at": "2025-01-31T09:30:00.904Z", "kind": "locked", "call": "b1", "result": "ok", "token": 7}
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, verdict := range model.Judge(history) {
		fmt.Println(verdict.Property, verdict.Status)
	}
	// Output:
	// exclusion held
	// overlap held
	// data skipped
	// tokens broken
	// outcome skipped
	// liveness skipped
	// fairness skipped
}

func ExampleHistory_WriteJSONL() {
	first := model.History{Events: failover.Events[:2]}
	if err := first.WriteJSONL(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"format":2,"unit":"ns","reentrant":false,"tokens":false,"invariant":false}
	// {"at":0,"seq":1,"kind":"lock","client":"web-1","name":"order:42","call":1}
	// {"at":1000000000,"seq":2,"kind":"locked","call":1,"result":"ok"}
}

func ExampleHistory_Visualize() {
	var page strings.Builder
	if err := failover.Visualize(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "record of web-1"))
	// Output: true
}

func ExampleHistory_Waits() {
	fmt.Println(failover.Waits())
	// Output: [1s 2s]
}

func ExampleHistory_Availability() {
	wanted, unheld := failover.Availability()
	fmt.Println("wanted for", wanted, "and unheld for", unheld)
	// Output: wanted for 6s and unheld for 1s
}
