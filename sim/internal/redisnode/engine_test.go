package redisnode

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A lock's keys differ from run to run, and each arrives as a small part of a request with a long script.
func TestPastRunsLeaveLittleInMemory(t *testing.T) {
	const runs, commandsEach, requestSize = 800, 100, 10_000
	before := liveHeap()
	for run := range runs {
		b := newBench(t, nil)
		session := b.Open(func([]byte, bool) {})
		request := strconv.Itoa(run) + strings.Repeat(" ", requestSize)
		for range commandsEach {
			session.Do([]string{"incr", request[:8]})
		}
		if b.Get(request[:8]).Text != strconv.Itoa(commandsEach) {
			t.Fatal("the commands did not run")
		}
		b.Release()
		*b.Node, *b = Node{}, bench{} // which the test's clean-up would keep
	}
	if kept := liveHeap() - before; kept > runs*requestSize/4 {
		t.Errorf("%d runs left %d bytes behind", runs, kept)
	}
}
