// Package realredis runs real Redis servers on loopback: alone, under Sentinel, or as a cluster.
// It touches only processes that it started. On Linux they also die with the calling process.
package realredis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	host = "127.0.0.1"
	// patience bounds each wait for a server. It is generous, for loaded machines.
	patience = time.Minute
)

// ErrNotInstalled means that there is no server program to run.
var ErrNotInstalled = errors.New("redis-server is not installed")

var errPortTaken = errors.New("port taken")

// Program returns the server to run: $LOCKSIM_REDIS_SERVER, which may be a valkey-server, or else redis-server.
func Program() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("LOCKSIM_REDIS_SERVER"), "redis-server"))
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotInstalled, err)
	}
	return path, nil
}

// Server is one Redis or Sentinel process. Its methods are for one goroutine at a time.
type Server struct {
	Addr   string
	Client *redis.Client // for setting it up and looking inside; closed by Stop

	dir     string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// Start runs a server that saves nothing. Each config string is a line of redis.conf, such as "appendonly yes".
func Start(ctx context.Context, config ...string) (*Server, error) {
	return start(ctx, nil, append([]string{`save ""`, "repl-diskless-sync-delay 0"}, config...))
}

// start tries other ports if a process takes one between our look and the server's bind.
func start(ctx context.Context, args, config []string) (s *Server, err error) {
	for range 5 {
		if s, err = startOnce(ctx, args, config); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return s, err
}

func startOnce(ctx context.Context, args, config []string) (*Server, error) {
	dir, err := os.MkdirTemp("", "locksim-redis-")
	if err != nil {
		return nil, err
	}
	port, file := freePort(), filepath.Join(dir, "redis.conf")
	s := &Server{Addr: net.JoinHostPort(host, port), dir: dir, args: append([]string{file}, args...)}
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr})
	lines := append([]string{"bind " + host, "port " + port}, config...)
	if err = os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err == nil {
		err = s.launch(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// freePort stays below the ports that outgoing connections get, so that a restart finds its port still free.
// It leaves room for a cluster's bus, which Redis 6 always puts 10,000 higher.
func freePort() string {
	var port int
	for range 100 {
		if port = 11000 + rand.IntN(10000); isFree(port) && isFree(port+10000) {
			break
		}
	}
	return strconv.Itoa(port)
}

func isFree(port int) bool {
	l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		l.Close()
	}
	return err == nil
}

func (s *Server) launch(ctx context.Context) error {
	program, err := Program()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, s.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	dieWithParent(cmd)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		runtime.LockOSThread() // the child dies with the thread that started it
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // it is killed in the end
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited
	return s.awaitReady(ctx)
}

// awaitReady reads the log, not the port, which might be someone else's.
func (s *Server) awaitReady(ctx context.Context) error {
	err := await(ctx, s.Addr+" to start", func() bool {
		log := s.Log()
		return !s.Running() || strings.Contains(strings.ToLower(log), "ready to accept connections") || strings.Contains(log, "Sentinel ID is")
	})
	switch {
	case err != nil || s.Running():
		return err
	case strings.Contains(s.Log(), "already in use"):
		return fmt.Errorf("%s: %w", s.Addr, errPortTaken)
	}
	return fmt.Errorf("the server on %s exited:\n%s", s.Addr, s.Log())
}

// Port returns the port of Addr.
func (s *Server) Port() string { return strings.TrimPrefix(s.Addr, host+":") }

// Log returns what the server has printed since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// Running reports whether the process exists, paused or not.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// Kill ends the process at once, as a crash would. Its files stay, for Restart.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.process.Kill() // fails only if it has just exited
		<-s.exited
	}
}

// Restart kills the process if it runs, and starts it again on the same port, with whatever it had saved.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	return s.launch(ctx)
}

// Pause freezes the process with SIGSTOP.
func (s *Server) Pause() error { return Pause(s.process) }

// Resume undoes Pause.
func (s *Server) Resume() error { return Resume(s.process) }

// Stop kills the process and removes its files. It may be called again.
func (s *Server) Stop() {
	s.Client.Close()
	s.Kill()
	os.RemoveAll(s.dir)
}

func stopAll(servers []*Server) {
	for _, s := range servers {
		s.Stop()
	}
}

// Addrs returns the servers' addresses.
func Addrs(servers []*Server) []string {
	addrs := make([]string, len(servers))
	for i, s := range servers {
		addrs[i] = s.Addr
	}
	return addrs
}

func await(ctx context.Context, what string, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
