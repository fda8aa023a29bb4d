package zkserver_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/locksim/locksim/sim/internal/zkserver"
)

const patient = 20 * tick

type step struct {
	verb    string
	client  int
	path    string
	data    []byte
	flags   int32
	version int32
}

// scripts draws steps on a few paths, so that they often meet.
func scripts() *rapid.Generator[[]step] {
	verbs := []string{"create", "delete", "getW", "existsW", "childrenW", "set", "create", "cut", "close", "get", "children", "exists", "delete"}
	paths := []string{"/a", "/a/b", "", "/c", "/a/b0000000000", "/a/b0000000001", "/a/b/d"}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			verb:    rapid.SampledFrom(verbs).Draw(t, "verb"),
			client:  rapid.IntRange(0, 2).Draw(t, "client"),
			path:    rapid.SampledFrom(paths).Draw(t, "path"),
			data:    rapid.SampledFrom([][]byte{[]byte("x"), {}, nil}).Draw(t, "data"),
			flags:   rapid.SampledFrom([]int32{0, 0, zk.FlagEphemeral, zk.FlagEphemeral | zk.FlagSequence, zk.FlagSequence}).Draw(t, "flags"),
			version: rapid.Int32Range(-1, 1).Draw(t, "version"),
		}
	}), 80, 120)
	return rapid.Map(steps, func(steps []step) []step {
		// A client that is cut off stays away for a while, to miss something.
		var backAt [3]int
		for i := range steps {
			st := &steps[i]
			if i < backAt[st.client] {
				st.client = 0
			}
			if st.verb == "cut" && st.client != 0 {
				backAt[st.client] = i + 15
			}
		}
		return steps
	})
}

// stage plays steps on one server, and keeps all that the clients saw.
type stage struct {
	t        *testing.T
	addr     string
	root     string
	clients  []*client
	base     int64   // the root's zxid, from which the others are counted
	sessions []int64 // in order of opening
	lines    []string
}

func newStage(t *testing.T, addr, root string, timeouts ...time.Duration) *stage {
	s := &stage{t: t, addr: addr, root: root}
	for _, timeout := range timeouts {
		s.clients = append(s.clients, s.open(timeout))
	}
	_, err := s.clients[0].Create(root, nil, 0, openToAll)
	_, stat, statErr := s.clients[0].Exists(root)
	if err := errors.Join(err, statErr); err != nil {
		t.Fatal(err)
	}
	s.base = stat.Czxid
	return s
}

func (s *stage) open(timeout time.Duration) *client {
	c := connect(s.t, s.addr, timeout)
	s.sessions = append(s.sessions, c.SessionID())
	return c
}

func (s *stage) say(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *stage) play(steps ...step) {
	for _, st := range steps {
		if c := s.clients[st.client]; c.isCut() {
			c.mend()
			s.say("client %d is back, after %d expiries, and hears %q", st.client, c.expiries, c.heard())
		}
		s.say("%+v: %s", st, s.do(st))
		for i, c := range s.clients {
			if !c.isCut() {
				for _, event := range c.heard() {
					s.say("client %d hears %s", i, event)
				}
			}
		}
	}
}

func (s *stage) do(st step) string {
	c, path := s.clients[st.client], s.root+st.path
	var (
		data     []byte
		children []string
		exists   = true
		stat     *zk.Stat
		watch    <-chan zk.Event
		err      error
	)
	switch st.verb {
	case "create":
		if st.path == "" {
			path += "/"
			st.flags |= zk.FlagSequence
		}
		path, err = c.Create(path, st.data, st.flags, openToAll)
	case "delete":
		err = c.Delete(path, st.version)
	case "set":
		stat, err = c.Set(path, st.data, st.version)
	case "get":
		data, stat, err = c.Get(path)
	case "getW":
		data, stat, watch, err = c.GetW(path)
	case "exists":
		exists, stat, err = c.Exists(path)
	case "existsW":
		exists, stat, watch, err = c.ExistsW(path)
	case "children":
		children, stat, err = c.Children(path)
	case "childrenW":
		children, stat, watch, err = c.ChildrenW(path)
	case "cut":
		c.cut()
	case "close":
		c.quit()
		s.clients[st.client] = s.open(patient)
	}
	c.watches = append(c.watches, watch)
	if err != nil || !exists {
		return fmt.Sprint(exists, err)
	}
	slices.Sort(children)
	return fmt.Sprintf("%s %#v %q %s", path, data, children, s.describe(stat))
}

// describe leaves out what must differ between two servers: times, session ids and the first zxid.
func (s *stage) describe(stat *zk.Stat) string {
	if stat == nil {
		return ""
	}
	same := *stat
	same.Czxid, same.Mzxid, same.Pzxid = stat.Czxid-s.base, stat.Mzxid-s.base, stat.Pzxid-s.base
	same.Ctime, same.Mtime = 0, 0
	same.EphemeralOwner = int64(1 + slices.Index(s.sessions, stat.EphemeralOwner))
	return fmt.Sprintf("%+v", same)
}

// finish brings back the clients that are cut off, and waits until every session is closed.
func (s *stage) finish() []string {
	for i := range s.clients {
		s.play(step{verb: "children", client: i})
	}
	for _, c := range s.clients {
		c.quit()
	}
	return s.lines
}

func compare(t *testing.T, want, got []string) {
	t.Helper()
	want, got = append(want, "the end"), append(got, "the end")
	for i := range want {
		if want[i] != got[i] {
			t.Fatalf("after\n%s\nZooKeeper: %s\nsimulated: %s", strings.Join(want[:i], "\n"), want[i], got[i])
		}
	}
}

func TestAgreesWithZooKeeper(t *testing.T) {
	genuine, simulated := startReal(t), startSimulated(t)

	t.Run("generated requests", func(t *testing.T) {
		seeds := 15
		if os.Getenv("LOCKSIM_DEEP") == "1" {
			seeds = 500
		}
		var seen []string
		for seed := range seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				transcript := func(addr string) []string {
					s := newStage(t, addr, fmt.Sprint("/seed", seed), patient, patient, patient)
					s.play(scripts().Example(seed)...)
					return s.finish()
				}
				want := transcript(genuine)
				compare(t, want, transcript(simulated))
				seen = append(seen, want...)
			})
		}
		all := strings.Join(seen, "\n")
		for _, outcome := range []string{
			zk.ErrNoNode.Error(), zk.ErrNodeExists.Error(), zk.ErrNotEmpty.Error(), zk.ErrBadVersion.Error(), zk.ErrNoChildrenForEphemerals.Error(),
			"hears EventNodeCreated", "hears EventNodeDeleted", "hears EventNodeDataChanged", "hears EventNodeChildrenChanged", `hears ["EventNode`,
		} {
			if !t.Failed() && !strings.Contains(all, outcome) {
				t.Errorf("no script led to %q", outcome)
			}
		}
	})

	t.Run("restored watches", func(t *testing.T) {
		compare(t, restoredWatches(t, genuine), restoredWatches(t, simulated))
	})

	t.Run("the lock recipe waits behind its own node", func(t *testing.T) {
		orphan(t, genuine)
		orphan(t, simulated)
	})

	t.Run("session expiry", func(t *testing.T) {
		compare(t, expiry(t, genuine), expiry(t, simulated))
	})
}

// restoredWatches makes each change behind the back of each kind of watch, and again once it is restored.
func restoredWatches(t *testing.T, addr string) []string {
	s := newStage(t, addr, "/restored", patient, patient)
	for _, watch := range []string{"getW", "existsW", "childrenW"} {
		for _, missed := range []bool{true, false} {
			for _, change := range []step{
				{verb: "create", path: "/a"}, {verb: "set", path: "/a", version: -1}, {verb: "create", path: "/a/b"},
				{verb: "delete", path: "/a/b", version: -1}, {verb: "delete", path: "/a", version: -1},
			} {
				back := step{verb: "exists", client: 1}
				s.play(step{verb: watch, client: 1, path: "/a"}, step{verb: "cut", client: 1})
				if missed {
					s.play(change, back)
				} else {
					s.play(back, change)
				}
			}
		}
	}
	return s.finish()
}

// expiry cuts off a client that owns a node and watches another.
func expiry(t *testing.T, addr string) []string {
	const timeout = 3 * tick
	s := newStage(t, addr, "/expiry", patient, timeout)
	s.play(step{verb: "create", client: 1, path: "/a", flags: zk.FlagEphemeral}, step{verb: "existsW", client: 1, path: "/c"},
		step{verb: "getW", path: "/a"}, step{verb: "childrenW"})
	lastHeard := time.Now()
	s.play(step{verb: "get", client: 1, path: "/a"}, step{verb: "cut", client: 1})
	eventually(t, "the session to expire", func() bool {
		exists, _, err := s.clients[0].Exists("/expiry/a")
		return err == nil && !exists
	})
	if silence := time.Since(lastHeard); silence < timeout {
		t.Errorf("the session at %s expired after %v of silence, before its timeout of %v", addr, silence, timeout)
	}
	s.play(step{verb: "children"}, step{verb: "create", client: 1, path: "/c"})
	if n := s.clients[1].expiries; n != 1 {
		t.Errorf("the client of %s was told of %d expiries, want 1", addr, n)
	}
	return s.finish()
}

// orphan shows the flaw that the simulator finds in the recipe: Lock leaves its node behind
// when it fails, and the next Lock on that connection waits for it.
func orphan(t *testing.T, addr string) {
	s := newStage(t, addr, "/orphan", patient, patient)
	locker, observer := s.clients[0], s.clients[1]
	lock := zk.NewLock(locker.Conn, s.root, openToAll)
	locker.mu.Lock()
	locker.dropAt = zkserver.GetChildren2
	locker.mu.Unlock()
	if err := lock.Lock(); !errors.Is(err, zk.ErrConnectionClosed) {
		t.Fatalf("the first Lock returned %v", err)
	}
	left, _, err := observer.Children(s.root)
	if len(left) != 1 {
		t.Fatalf("the failed Lock left %q (%v), want one node", left, err)
	}
	locker.awaitSession()
	second := make(chan error, 1)
	go func() { second <- lock.Lock() }()
	select {
	case err := <-second:
		t.Fatalf("the second Lock returned %v while the first one's node was there", err)
	case <-time.After(200 * time.Millisecond):
	}
	if err := errors.Join(observer.Delete(s.root+"/"+left[0], -1), <-second); err != nil {
		t.Fatal(err)
	}
	s.finish()
}
