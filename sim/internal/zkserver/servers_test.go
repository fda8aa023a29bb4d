package zkserver_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/locksim/locksim/sim/internal/zkserver"
)

// With this tick, a server grants timeouts from 2 s to 20 s.
const tick = time.Second

// startReal starts Debian's ZooKeeper on loopback, and returns its address.
func startReal(t *testing.T) string {
	const jar, quietLog = "/usr/share/java/zookeeper.jar", "/usr/share/java/slf4j-nop.jar"
	if _, err := os.Stat(jar); err != nil {
		if os.Getenv("LOCKSIM_NO_SKIP") == "1" {
			t.Fatalf("Debian's zookeeper package is needed: %v", err)
		}
		t.Skipf("Debian's zookeeper package is not installed: %v", err)
	}
	free := listen(t)
	addr := free.Addr().(*net.TCPAddr)
	free.Close()

	dir := t.TempDir()
	config := filepath.Join(dir, "zoo.cfg")
	settings := fmt.Sprintf("tickTime=%d\ndataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\n"+
		"admin.enableServer=false\nmaxClientCnxns=0\nforceSync=no\npreAllocSize=64\n", tick.Milliseconds(), dir, addr.Port)
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	java := exec.Command("java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dzookeeper.jmx.log4j.disable=true", "-cp", quietLog+":"+jar, "org.apache.zookeeper.server.ZooKeeperServerMain", config)
	java.Stderr = t.Output()
	if err := java.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = java.Process.Kill()
		_ = java.Wait()
	})
	eventually(t, "ZooKeeper to serve", func() bool { return serving(addr.String()) })
	return addr.String()
}

// serving asks for statistics, because a session opened while the server starts can hang.
func serving(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	fmt.Fprint(conn, "srvr")
	var word string
	_, _ = fmt.Fscan(conn, &word)
	return word == "Zookeeper"
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// standalone serves a Server on sockets, as an ensemble of one.
type standalone struct {
	mu      sync.Mutex
	server  *zkserver.Server
	tracker *zkserver.Tracker
	began   time.Time
}

func startSimulated(t *testing.T) string {
	s := &standalone{server: zkserver.New(), began: time.Now()}
	s.tracker = s.server.Track(tick, 0)
	listener := listen(t)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for t.Context().Err() == nil {
			time.Sleep(tick / 20)
			s.expire()
		}
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				if err := s.serve(socket{conn}); err != nil {
					t.Error(err)
				}
			})
		}
	})
	return listener.Addr().String()
}

type socket struct{ conn net.Conn }

func (s socket) Reply(packet []byte)  { _, _ = s.conn.Write(packet) }
func (s socket) Notify(packet []byte) { s.Reply(packet) }
func (s socket) Close()               { s.conn.Close() }

func (s *standalone) serve(peer socket) error {
	var c *zkserver.Conn
	defer func() {
		peer.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.server.Detach(c)
	}()
	var stream []byte
	chunk := make([]byte, 16) // small, so that packets arrive in pieces
	for {
		packet, rest, err := zkserver.Split(stream)
		stream = rest
		switch {
		case err != nil:
		case packet == nil:
			n, gone := peer.conn.Read(chunk)
			if gone != nil {
				return nil
			}
			stream = append(stream, chunk[:n]...)
		case c == nil:
			c, err = s.greet(peer, packet)
		default:
			err = s.answer(c, packet)
		}
		if err != nil {
			return err
		}
	}
}

func (s *standalone) greet(peer socket, packet []byte) (*zkserver.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hello, err := zkserver.ParseHello(packet)
	id := hello.Session
	if id == 0 {
		id = s.server.Zxid() + 1
		timeout := zkserver.Negotiate(hello.Timeout, tick)
		s.tracker.Add(id, timeout, time.Since(s.began))
		s.apply(zkserver.Txn{Session: id, Timeout: timeout, Request: zkserver.Request{Op: zkserver.CreateSession}}, nil)
	} else if !hello.Authentic() || !s.tracker.Touch(id, time.Since(s.began)) {
		id = 0
	}
	return s.server.Accept(peer, id), err
}

func (s *standalone) answer(c *zkserver.Conn, packet []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := zkserver.ParseRequest(packet)
	if err != nil {
		return err
	}
	s.tracker.Touch(c.Session, time.Since(s.began))
	if r.Op == zkserver.CloseSession {
		s.tracker.Remove(c.Session)
	}
	if r.Op.Writes() {
		s.apply(zkserver.Txn{Session: c.Session, Request: r}, c)
	} else {
		s.server.Read(c, r)
	}
	return nil
}

func (s *standalone) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range s.tracker.Expire(time.Since(s.began)) {
		s.apply(zkserver.Txn{Session: id, Request: zkserver.Request{Op: zkserver.CloseSession}}, nil)
	}
}

func (s *standalone) apply(t zkserver.Txn, from *zkserver.Conn) {
	t.Zxid, t.Time = s.server.Zxid()+1, time.Now()
	s.server.Apply(t, from)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
