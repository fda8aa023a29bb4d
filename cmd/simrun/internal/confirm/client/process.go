package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// Process is the parent's handle on a client process.
type Process struct {
	name   string
	cmd    *exec.Cmd
	orders *os.File
	output bytes.Buffer
	killed atomic.Bool
	ready  chan struct{}
	exited chan struct{}
}

// Start runs a process, and returns once it is connected. Each of its reports goes to report, in order.
func Start(ctx context.Context, setup Setup, report func(Report)) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, ordersErr := os.Pipe()
	reports, theirReports, reportsErr := os.Pipe()
	if err := errors.Join(ordersErr, reportsErr); err != nil {
		return nil, err
	}
	p := &Process{name: setup.Name, cmd: exec.Command(self), orders: orders, ready: make(chan struct{}), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), clientVariable+"=1")
	p.cmd.ExtraFiles, p.cmd.Stderr, p.cmd.WaitDelay = []*os.File{theirOrders, theirReports}, &p.output, time.Second
	p.cmd.SysProcAttr = attributes()

	started := make(chan error)
	go func() {
		defer close(p.exited)
		defer orders.Close()
		defer reports.Close()
		runtime.LockOSThread() // the child dies with the thread that started it
		err := p.cmd.Start()
		theirOrders.Close()
		theirReports.Close()
		if started <- err; err == nil {
			p.relay(json.NewDecoder(reports), report)
			_ = p.cmd.Wait() // Err tells how it ended
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	_ = json.NewEncoder(orders).Encode(setup) // fails only if it has exited
	select {
	case <-p.ready:
		return p, nil
	case <-p.exited:
		return nil, p.Err()
	case <-ctx.Done():
		p.Kill()
		return nil, fmt.Errorf("starting %s: %w", p.name, ctx.Err())
	}
}

func (p *Process) relay(reports *json.Decoder, report func(Report)) {
	for {
		var r Report
		switch {
		case reports.Decode(&r) != nil:
			return
		case r.Kind == ready:
			close(p.ready)
		default:
			report(r)
		}
		if r.beginsCall() {
			p.Tell(Order{Verb: heard})
		}
	}
}

// Tell sends an order. A stopped process gets it when it goes on, and a dead one never.
func (p *Process) Tell(o Order) { _ = json.NewEncoder(p.orders).Encode(o) }

// Kill ends the process with SIGKILL, and returns once it is gone.
func (p *Process) Kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it may be dead already
	<-p.exited
}

// Err says why the process has ended, if it has and Kill is not why.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		if !p.killed.Load() {
			return fmt.Errorf("%s ended by itself (%s): %.2000s", p.name, p.cmd.ProcessState, strings.TrimSpace(p.output.String()))
		}
	default:
	}
	return nil
}
