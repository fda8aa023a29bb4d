package ordinary

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

func TestNoRunReachesARealSocket(t *testing.T) {
	var requests atomic.Int64
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer outside.Close()
	address := outside.Listener.Addr().(*net.TCPAddr)
	if _, err := fetch(http.DefaultClient, outside.URL); err != nil { // which leaves an idle connection
		t.Fatal(err)
	}
	earlier, err := net.Dial("tcp", address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer earlier.Close()
	t.Setenv("HTTP_PROXY", outside.URL)
	run := play(t, alone(firstRound(func(*sim.Thread) {
		for way, try := range map[string]func() error{
			"Dial":          func() error { _, err := net.Dial("tcp", address.String()); return err },
			"DialTCP":       func() error { _, err := net.DialTCP("tcp", nil, address); return err },
			"UDP":           func() error { _, err := net.Dial("udp", address.String()); return err },
			"ListenPacket":  func() error { _, err := net.ListenPacket("udp", address.String()); return err },
			"DefaultClient": func() error { _, err := fetch(http.DefaultClient, outside.URL); return err },
			"an open conn":  func() error { _, err := fmt.Fprint(earlier, "GET / HTTP/1.0\r\n\r\n"); return err },
		} {
			if err := try(); err == nil || !strings.Contains(err.Error(), address.String()) {
				t.Errorf("%s gave %v", way, err)
			}
		}
		_, hostErr := net.LookupHost("db.invalid")
		_, textErr := net.LookupTXT("db.invalid")
		_, getErr := fetch(http.DefaultClient, "http://db.invalid")
		for _, err := range []error{hostErr, textErr, getErr} {
			if err == nil || !strings.Contains(err.Error(), "db.invalid") || !strings.Contains(err.Error(), "simulated") {
				t.Errorf("an unknown name gave %v", err)
			}
		}
	})), 1)
	if requests.Load() != 1 || !strings.Contains(texts(run, model.Note), "asks for db.invalid:80") {
		t.Errorf("%d real requests, and the notes:\n%s", requests.Load(), texts(run, model.Note))
	}
}

func TestAnyClientReachesAnyServer(t *testing.T) {
	shared := &http.Client{Transport: &http.Transport{}, Timeout: 3 * time.Second}
	var failures atomic.Int64
	s := sim.Scenario{Rounds: 8, Workload: sim.Workload{Start: func(run *sim.Run) {
		run.HTTPServer("api.pay.test", hello)
		named, err := net.Listen("tcp", "stock.internal:8080")
		if err != nil {
			t.Error(err)
		}
		go func() { _ = http.Serve(named, hello) }()
		ips, _ := net.LookupHost("stock.internal")
		urls := []string{"https://api.pay.test/v1", httptest.NewServer(hello).URL, "http://stock.internal:8080", "http://" + ips[0] + ":8080",
			"http://localhost:9000", "http://client-1:9000", "http://client-2:9000"}
		run.Serve(func(*sim.Process) sim.Handler {
			go func() { _ = http.ListenAndServe(":9000", hello) }()
			return func(th *sim.Thread) error {
				time.Sleep(time.Millisecond)
				body, err := fetch([]*http.Client{http.DefaultClient, shared}[th.IntN(2)], urls[th.IntN(len(urls))])
				if body != "hello" {
					failures.Add(1)
				}
				return err
			}
		})
	}}}
	if calm := play(t, s, 1); failures.Load() > 0 || !strings.Contains(texts(calm, model.Note), "api.pay.test gets GET /v1 from client-") {
		t.Fatalf("%d requests failed with no fault:\n%s", failures.Load(), texts(calm, model.Note))
	}
	for seed := range uint64(60) {
		first, err := s.Play(t, sim.Trial{Seed: seed})
		if err = errors.Join(err, s.Repeat(t, first)); err != nil || texts(first, model.Leak) != "" {
			t.Fatalf("seed %d: %v %s", seed, err, texts(first, model.Leak))
		}
	}
	if failures.Load() == 0 {
		t.Error("no fault ever struck a request")
	}
}

func TestAListenerOfAProcess(t *testing.T) {
	var got []string
	s := alone(func(run *sim.Run) {
		run.Serve(func(p *sim.Process) sim.Handler {
			if p.Index() == 2 {
				listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", ":25")
				if _, again := net.Listen("tcp", "127.0.0.1:25"); err != nil || !errors.Is(again, syscall.EADDRINUSE) {
					t.Errorf("Listen gave %v, and then %v", err, again)
				}
				go func() {
					for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
						fmt.Fprintln(conn, "ready")
					}
				}()
			}
			return func(th *sim.Thread) error {
				for i := 0; i < 3 && p.Index() == 1 && th.Round() == 0; i++ {
					time.Sleep(time.Second)
					conn, err := net.Dial("tcp", "client-2:25")
					if err != nil {
						got = append(got, err.Error())
						continue
					}
					_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
					line, _ := bufio.NewReader(conn).ReadString('\n')
					_, err = conn.Read(make([]byte, 1))
					got = append(got, fmt.Sprint(strings.TrimSpace(line), ", ", err))
				}
				return nil
			}
		})
	})
	s.Clients = 2
	play(t, s, 1, faults.Fault{Kind: faults.Crash, Client: 2, At: 2 * time.Second, Length: 1500 * time.Millisecond})
	if want := "ready, EOF; dial tcp client-2:25: connection refused; ready, read tcp: i/o timeout"; strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}
