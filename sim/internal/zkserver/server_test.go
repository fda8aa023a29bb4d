package zkserver

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func createPacket(path string, permissions, flags int32) []byte {
	return encoder{}.int32(1).int32(int32(Create)).string(path).bytes(nil).int32(1).int32(permissions).string("world").string("anyone").int32(flags)
}

func TestRequestsThatAreNotServedAreNamed(t *testing.T) {
	for want, packet := range map[string][]byte{
		"multi":            encoder{}.int32(1).int32(14),
		"sync":             encoder{}.int32(1).int32(9).string("/"),
		"opcode 77":        encoder{}.int32(1).int32(77),
		"ACL":              createPacket("/a", 1, 0),
		"container":        createPacket("/a", 0x1f, 4),
		"does not start w": createPacket("", 0x1f, 0),
	} {
		if _, err := ParseRequest(packet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestDamagedPacketsAreRefused(t *testing.T) {
	whole := createPacket("/a", 0x1f, 3)
	for n := range whole {
		if _, err := ParseRequest(whole[:n]); err == nil {
			t.Errorf("the first %d of %d bytes passed as a request", n, len(whole))
		}
	}
	if _, _, err := Split([]byte("*1\r\n$4\r\nPING\r\n")); err == nil {
		t.Error("a Redis command passed as the start of a packet")
	}
}

func TestWritesOfMovedAndExpiredSessionsChangeNothing(t *testing.T) {
	create, err := ParseRequest(createPacket("/a", 0x1f, 1))
	if err != nil {
		t.Fatal(err)
	}
	s := New()
	s.Apply(Txn{Zxid: 1, Session: 7, Request: Request{Op: CreateSession}}, nil)
	for _, txn := range []Txn{{Zxid: 2, Session: 7, Moved: true, Request: create}, {Zxid: 3, Session: 8, Request: create}} {
		if changes := s.Apply(txn, nil); changes != nil {
			t.Errorf("%+v made %+v", txn, changes)
		}
	}
	if got, want := s.Apply(Txn{Zxid: 4, Session: 7, Request: create}, nil), []Change{{Path: "/a", Owner: 7}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSessionsExpireAtTheFirstTickAfterTheirTimeout(t *testing.T) {
	const s = time.Second
	tracker := New().Track(2*s, 0)
	tracker.Add(1, 10*s, s)
	tracker.Add(2, 10*s, s)
	tracker.Touch(1, 4*s)
	for _, c := range []struct {
		now  time.Duration
		want []int64
	}{{12*s - 1, nil}, {12 * s, []int64{2}}, {16*s - 1, nil}, {16 * s, []int64{1}}} {
		if got := tracker.Expire(c.now); !slices.Equal(got, c.want) {
			t.Errorf("at %v, sessions %v expired, want %v", c.now, got, c.want)
		}
	}
	if tracker.Touch(1, 17*s) {
		t.Error("an expired session came back")
	}
}
