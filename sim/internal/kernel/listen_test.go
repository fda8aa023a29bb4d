package kernel_test

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/locksim/locksim/sim/internal/kernel"
)

const echoAddr = "10.0.0.1:7"

// withEcho runs talk on a client, beside an echo server that is plain goroutines. arrange is the first event.
func withEcho(t *testing.T, arrange func(k *kernel.Kernel, server *kernel.Host), talk func(client *kernel.Host, l net.Listener)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		k := kernel.New(1, new(atomic.Int64), nil)
		client, server := k.AddHost("client"), k.AddHost("server")
		l, err := server.Listen(echoAddr)
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() {
					defer conn.Close()
					_, _ = io.Copy(conn, conn)
				}()
			}
		}()
		finished := false
		if err := k.Run(func() {
			arrange(k, server)
			k.After(time.Minute, func() { k.Stop(nil) })
			k.Go(func() {
				talk(client, l)
				k.Locked(func() { finished = true })
			})
		}); err != nil || !finished {
			t.Errorf("the run ended with %v; the client finished: %v", err, finished)
		}
		_ = l.Close()
	})
}

func TestListenerAnswersOnceNothingIsInTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(k *kernel.Kernel, server *kernel.Host)
		wait    time.Duration
	}{
		"at once":       {func(*kernel.Kernel, *kernel.Host) {}, 2 * kernel.MinLatency},
		"frozen server": {func(_ *kernel.Kernel, server *kernel.Host) { server.Freeze(time.Second, func() {}) }, time.Second},
		"severed link": {func(k *kernel.Kernel, server *kernel.Host) {
			k.Severed = func(from, _ *kernel.Host) bool { return from == server && k.Now() < 2*time.Second }
			k.After(2*time.Second, k.RetryBlocked)
		}, 2 * time.Second},
	} {
		withEcho(t, c.arrange, func(client *kernel.Host, _ net.Listener) {
			began, reply := time.Now(), make([]byte, 5)
			conn, err := client.Dial(echoAddr)
			if err == nil {
				defer conn.Close()
				_, _ = conn.Write([]byte("hello"))
				_, err = io.ReadFull(conn, reply)
			}
			if took := time.Since(began); err != nil || string(reply) != "hello" || took < c.wait || took > c.wait+3*kernel.MaxLatency {
				t.Errorf("%s: got %q, %v after %v; want an echo after %v", name, reply, err, took, c.wait)
			}
		})
	}
}

func TestAddressIsTakenUntilItsListenerCloses(t *testing.T) {
	withEcho(t, func(*kernel.Kernel, *kernel.Host) {}, func(client *kernel.Host, l net.Listener) {
		if _, err := client.Listen(echoAddr); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("a second Listen gave %v", err)
		}
		early, _ := client.Dial(echoAddr)
		_ = l.Close()
		if _, err := client.Dial(echoAddr); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a dial after Close gave %v", err)
		}
		if _, err := early.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a connection that was never accepted gave %v", err)
		}
	})
}
