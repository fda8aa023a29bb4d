package sim_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim"
)

// alone is a scenario of one round by one process.
func alone(start func(run *sim.Run)) sim.Scenario {
	return sim.Scenario{Topology: sim.Single, Clients: 1, Rounds: 1, Workload: sim.Workload{Start: start}}
}

func firstRound(run *sim.Run, start func(p *sim.Process) sim.Handler) {
	run.Serve(func(p *sim.Process) sim.Handler {
		handle := start(p)
		return func(th *sim.Thread) error {
			if th.Round() > 0 {
				return nil
			}
			return handle(th)
		}
	})
}

func wantTold(t *testing.T, r sim.Result, texts ...string) {
	t.Helper()
	var told []string
	for _, e := range r.History.Events {
		if e.Text != "" {
			told = append(told, e.Text)
		}
	}
	for _, text := range texts {
		if !slices.ContainsFunc(told, func(s string) bool { return strings.Contains(s, text) }) {
			t.Errorf("the history lacks %q:\n%s", text, strings.Join(told, "\n"))
		}
	}
}

func post(ctx context.Context, client *http.Client, url, body string) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func TestDialReachesRedisAndNamesAnUnknownAddress(t *testing.T) {
	r := mustPlay(t, alone(func(run *sim.Run) {
		run.HTTPServer("gateway", http.NotFoundHandler())
		firstRound(run, func(p *sim.Process) sim.Handler {
			return func(th *sim.Thread) error {
				conn, err := p.Dial(th.Context(), "tcp", p.RedisAddrs()[0])
				if err != nil {
					return err
				}
				defer conn.Close()
				fmt.Fprint(conn, "*1\r\n$4\r\nPING\r\n")
				if line, err := bufio.NewReader(conn).ReadString('\n'); line != "+PONG\r\n" {
					t.Errorf("PING got %q, %v", line, err)
				}
				for _, c := range [][2]string{{"tcp", "db.example.test:5432"}, {"tcp", "127.0.0.1:6379"}, {"udp", "gateway:80"}, {"tcp", "gateway"}} {
					if _, err := p.Dial(th.Context(), c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[1]) {
						t.Errorf("%v gave %v", c, err)
					}
				}
				if _, err := p.Dial(th.Context(), "tcp", "client-1:81"); !errors.Is(err, syscall.ECONNREFUSED) {
					t.Errorf("a closed port gave %v", err)
				}
				return nil
			}
		})
	}), sim.Trial{Faults: faults.Plan{}})
	if r.Work != 1 {
		t.Errorf("work: %d", r.Work)
	}
	wantTold(t, r, "client-1 asks for db.example.test:5432")
}

func TestHTTPRequestsSufferTheFaults(t *testing.T) {
	for name, c := range map[string]struct {
		plan    faults.Plan
		charges int
		fails   bool
		told    string
	}{
		"none":         {faults.Plan{}, 1, false, `pay.test gets POST /charges?x=1 ({"order": 7}) from client-1, and answers 201 Created (done)`},
		"lost request": {faults.Plan{{Kind: faults.Drop, Mode: faults.Request, Moment: faults.WriteSent}}, 0, true, "before a request runs (POST /charges?x=1)"},
		"lost reply":   {faults.Plan{{Kind: faults.Drop, Mode: faults.Reply, Moment: faults.Read}}, 1, true, "before a reply arrives (POST /charges?x=1)"},
		"late request": {faults.Plan{{Kind: faults.Delay, Mode: faults.Request, Moment: faults.WriteSent, Length: 3 * time.Second}}, 1, true, "is 3s late"},
		"partition":    {faults.Plan{{Kind: faults.Partition, Mode: faults.StoreLinks, Length: 3 * time.Second}}, 1, true, "cut off from its database and services"},
	} {
		t.Run(name, func(t *testing.T) {
			charges := 0
			r := mustPlay(t, alone(func(run *sim.Run) {
				run.HTTPServer("pay.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					charges++
					w.WriteHeader(http.StatusCreated)
					fmt.Fprint(w, "done")
				}))
				firstRound(run, func(p *sim.Process) sim.Handler {
					client := p.HTTPClient()
					client.Timeout = time.Second
					return func(th *sim.Thread) error {
						if _, err := post(th.Context(), client, "https://Pay.test:8443/charges?x=1", `{"order": 7}`); (err != nil) != c.fails {
							t.Errorf("the request gave %v", err)
						}
						return nil
					}
				})
			}), sim.Trial{Faults: c.plan})
			if charges != c.charges {
				t.Errorf("%d charges", charges)
			}
			wantTold(t, r, c.told)
		})
	}
}

func TestAServerInAProcessStopsWithIt(t *testing.T) {
	for kind, want := range map[faults.Kind]string{faults.Pause: "slow after 6s", faults.Crash: "failed, failed, slow after 7s"} {
		var got []string
		s := alone(func(run *sim.Run) {
			firstRound(run, func(p *sim.Process) sim.Handler {
				p.HTTPServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					time.Sleep(2 * time.Second)
					fmt.Fprint(w, "slow")
				}))
				return func(th *sim.Thread) error {
					for began := time.Now(); p.Index() == 1; time.Sleep(2 * time.Second) {
						if reply, err := post(th.Context(), p.HTTPClient(), "http://client-2/", ""); err == nil {
							got = append(got, fmt.Sprint(reply, " after ", time.Since(began).Round(time.Second)))
							break
						}
						got = append(got, "failed")
					}
					return nil
				}
			})
		})
		s.Clients = 2
		length := map[faults.Kind]time.Duration{faults.Pause: 5 * time.Second, faults.Crash: 3 * time.Second}[kind]
		r := mustPlay(t, s, sim.Trial{Faults: faults.Plan{{Kind: kind, Client: 2, At: time.Second, Length: length}}})
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q", kind, got)
		}
		wantTold(t, r, "gets POST / from client-1", "answers POST / with 200 OK (slow)")
	}
}

func TestHTTPRepeatsAndLeavesNoGoroutine(t *testing.T) {
	s := sim.Scenario{Threads: 2, Workload: sim.Workload{Start: func(run *sim.Run) {
		gateway := run.HTTPServer("gateway", http.NotFoundHandler())
		run.Serve(func(p *sim.Process) sim.Handler {
			client := p.HTTPClient()
			client.Timeout = 2 * time.Second
			p.HTTPServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				reply, _ := post(r.Context(), client, gateway, "inner")
				fmt.Fprint(w, reply)
			}))
			return func(th *sim.Thread) error {
				_, err := post(th.Context(), client, fmt.Sprintf("http://client-%d", 1+th.IntN(3)), "outer")
				return err
			}
		})
	}}}
	for seed := range uint64(40) {
		first, second := mustPlay(t, s, sim.Trial{Seed: seed}), mustPlay(t, s, sim.Trial{Seed: seed})
		if first.Digest != second.Digest || first.Work == 0 || len(eventsOf(first, model.Leak)) > 0 {
			t.Fatalf("seed %d: digests %x and %x, work %d, leaks %v", seed, first.Digest, second.Digest, first.Work, eventsOf(first, model.Leak))
		}
	}
}

func TestAMisusedHTTPServerLeavesNoVerdict(t *testing.T) {
	for want, second := range map[string]string{"needs a host name": "http://gateway", "already in use": "Gateway"} {
		_, err := alone(func(run *sim.Run) {
			run.HTTPServer("gateway", nil)
			run.HTTPServer(second, nil)
			firstRound(run, func(*sim.Process) sim.Handler { return func(*sim.Thread) error { return nil } })
		}).Play(t, sim.Trial{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, clientOf := range map[string]func(p *sim.Process) *http.Client{
		"out of stock": (*sim.Process).HTTPClient,
		"speaks TLS": func(p *sim.Process) *http.Client {
			return &http.Client{Transport: &http.Transport{DialContext: p.Dial}}
		},
	} {
		_, err := alone(func(run *sim.Run) {
			run.HTTPServer("gateway", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("out of stock") }))
			firstRound(run, func(p *sim.Process) sim.Handler {
				return func(th *sim.Thread) error {
					_, err := post(th.Context(), clientOf(p), "https://gateway", "")
					return err
				}
			})
		}).Play(t, sim.Trial{Faults: faults.Plan{}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
