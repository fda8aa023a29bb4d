// Package demo runs an example as several processes that share a Redis.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/lockimpl"
)

// Example is a program in three parts. SetUp and Report run in the first process, Work in each of the others.
type Example struct {
	Processes int
	SetUp     func(ctx context.Context, env *Env) error
	Work      func(ctx context.Context, env *Env, process int) error
	Report    func(ctx context.Context, env *Env) error
}

// Env is what one process has.
type Env struct {
	Redis     *redis.Client
	Locks     *lockimpl.Client // nil with -lock=false
	prefix    string
	processes int
}

// Key returns a key that belongs to this run.
func (e *Env) Key(name string) string { return e.prefix + name }

// Meet waits until every process has called it with the same name, so that they really race.
func (e *Env) Meet(ctx context.Context, name string) error {
	key := e.Key("meet:" + name)
	arrived, err := e.Redis.Incr(ctx, key).Result()
	for err == nil && arrived < int64(e.processes) {
		time.Sleep(time.Millisecond)
		arrived, err = e.Redis.Get(ctx, key).Int64()
	}
	return err
}

const (
	addrEnv    = "LOCKSIM_EXAMPLE_REDIS"
	prefixEnv  = "LOCKSIM_EXAMPLE_PREFIX"
	processEnv = "LOCKSIM_EXAMPLE_PROCESS"
)

// Main runs the example, and exits with status 1 if any part of it fails.
func Main(example Example) {
	lock := flag.Bool("lock", true, "take the lock; try -lock=false")
	addr := flag.String("redis", "", "the `host:port` of a Redis to use, instead of starting redis-server")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q; to go without the lock, write -lock=false\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if process, notWorker := strconv.Atoi(os.Getenv(processEnv)); notWorker == nil {
		err = example.work(ctx, process, *lock)
	} else {
		err = example.lead(ctx, *addr)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (e Example) connect(addr, prefix string) *Env {
	return &Env{Redis: redis.NewClient(&redis.Options{Addr: addr}), prefix: prefix, processes: e.Processes}
}

func (e Example) work(ctx context.Context, process int, lock bool) error {
	env := e.connect(os.Getenv(addrEnv), os.Getenv(prefixEnv))
	defer env.Redis.Close()
	if lock {
		env.Locks = lockimpl.New(env.Redis)
		defer env.Locks.Close()
	}
	return e.Work(ctx, env, process)
}

func (e Example) lead(ctx context.Context, addr string) error {
	if addr == "" {
		server, err := realredis.Start(ctx)
		if err != nil {
			return fmt.Errorf("%w (or name a server with -redis)", err)
		}
		defer server.Stop()
		addr = server.Addr
	}
	env := e.connect(addr, "locksim-example:"+rand.Text()+":")
	defer env.Redis.Close()
	if err := e.SetUp(ctx, env); err != nil {
		return err
	}
	defer env.deleteKeys(context.WithoutCancel(ctx))
	if err := e.runWorkers(ctx, addr, env.prefix); err != nil {
		return err
	}
	return e.Report(ctx, env)
}

// runWorkers stops them all if one fails, as the others would wait for it for ever.
func (e Example) runWorkers(ctx context.Context, addr, prefix string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	results := make(chan error)
	for i := range e.Processes {
		worker := exec.CommandContext(ctx, self, os.Args[1:]...)
		worker.Env = append(os.Environ(), addrEnv+"="+addr, prefixEnv+"="+prefix, processEnv+"="+strconv.Itoa(i))
		worker.Stdout, worker.Stderr = os.Stdout, os.Stderr
		go func() { results <- worker.Run() }()
	}
	for range e.Processes {
		if err = errors.Join(err, <-results); err != nil {
			stop()
		}
	}
	return err
}

func (e *Env) deleteKeys(ctx context.Context) {
	for key := range e.Redis.Scan(ctx, 0, e.prefix+"*", 1000).Iterator().Vals(ctx) {
		e.Redis.Del(ctx, key)
	}
}
