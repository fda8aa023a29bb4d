package client

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
	"github.com/locksim/locksim/internal/faultnet"
	"github.com/locksim/locksim/internal/realhook"
	"github.com/locksim/locksim/sim"
)

const clientVariable = "SIMRUN_CLIENT"

// The pipes to the parent come after stdin, stdout and stderr, which the program may use as it likes.
const ordersFD, reportsFD = 3, 4

// IsClient reports whether Start started this process.
func IsClient() bool { return os.Getenv(clientVariable) != "" }

// Serve follows the parent's orders, and exits when they end.
func Serve(known catalog.Catalog) {
	logging.Disable()
	orders := json.NewDecoder(os.NewFile(ordersFD, "orders"))
	var setup Setup
	if orders.Decode(&setup) != nil {
		os.Exit(1)
	}
	locker, err := open(known, setup)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	s := &service{locker: locker, reports: json.NewEncoder(os.NewFile(reportsFD, "reports")), callers: map[int64]*caller{}, heard: make(chan struct{})}
	s.report(Report{Kind: ready})
	for {
		var order Order
		if orders.Decode(&order) != nil {
			os.Exit(0)
		}
		s.dispatch(order)
	}
}

// warmConnections are opened at the start, as a running service would have them.
const warmConnections = 3

func open(known catalog.Catalog, setup Setup) (sim.Locker, error) {
	scenario, err := known.Resolve(setup.Scenario)
	if err != nil {
		return nil, err
	}
	servers := redis.UniversalOptions{
		Addrs: []string{setup.Addr}, MasterName: setup.MasterName, Dialer: faultnet.Dialer(setup.Name),
		DialTimeout: setup.Timeout, ReadTimeout: setup.Timeout, WriteTimeout: setup.Timeout,
		PoolSize: 20, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	rdb := redis.NewUniversalClient(&servers)
	for range warmConnections {
		conn := rdb.(*redis.Client).Conn()
		defer conn.Close()
		if err := conn.Ping(context.Background()).Err(); err != nil {
			return nil, err
		}
	}
	return realhook.OpenLock(scenario, rdb, servers, setup.Index).(sim.Locker), nil
}

// service is the callers of one process.
type service struct {
	locker  sim.Locker
	callers map[int64]*caller // by root

	mu      sync.Mutex
	reports *json.Encoder
	heard   chan struct{}
}

func (s *service) report(r Report) {
	r.At = time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reports.Encode(r) != nil {
		os.Exit(0) // the parent is gone
	}
	if r.beginsCall() {
		<-s.heard
	}
}

// maxOrders is more than a script has for one caller, so that none of them holds up the others.
const maxOrders = 1024

func (s *service) dispatch(o Order) {
	c := s.callers[o.Root]
	switch {
	case o.Verb == heard:
		s.heard <- struct{}{}
	case c == nil && o.Verb == Lock && o.Hold == o.Root:
		c = &caller{service: s, orders: make(chan Order, maxOrders)}
		c.waiting, c.giveUp = context.WithCancel(context.Background())
		s.callers[o.Root] = c
		go c.lock(context.Background(), o)
	case c == nil:
	case o.Verb == GiveUp:
		c.giveUp()
	default:
		select {
		case c.orders <- o:
		default:
		}
	}
}
