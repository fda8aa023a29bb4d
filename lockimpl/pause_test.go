package lockimpl_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/realredis"
	"github.com/locksim/locksim/internal/realredis/redistest"
	"github.com/locksim/locksim/lockimpl"
)

const (
	pausedHolderEnv = "LOCKIMPL_TEST_PAUSED_HOLDER"
	pausedLease     = 2 * time.Second
)

// runPausedHolder is the child process. It takes two locks, stops itself, and checks them as soon as it wakes.
// It has one thread and a fresh time slice, so its timers get next to no chance to run first.
func runPausedHolder(addr string) {
	runtime.GOMAXPROCS(1)
	ctx := context.Background()
	locks := lockimpl.New(redis.NewClient(&redis.Options{Addr: addr}), lockimpl.WithLease(pausedLease))
	hold, err := locks.Mutex("first").Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	err = locks.Mutex("second").Do(ctx, func(work context.Context, _ int64) error {
		fmt.Println("holding")
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return err
		}
		start := time.Now()
		runtime.Gosched()
		if err := realredis.Pause(self); err != nil {
			return err
		}
		for time.Since(start) < pausedLease { // the signal may take a moment
		}
		var done bool
		select {
		case <-hold.Context().Done():
			done = true
		default:
		}
		fmt.Println(done, work.Err() != nil, errors.Is(context.Cause(work), lockimpl.ErrLost))
		return nil
	})
	fmt.Println(errors.Is(err, lockimpl.ErrLost))
}

func TestProcessSeesItsLossOnWakingFromSIGSTOP(t *testing.T) {
	t.Parallel()
	needsSIGSTOP(t)
	server := redistest.Single(t)
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), pausedHolderEnv+"="+server.Addr, "GOGC=off")
	child.Stderr = os.Stderr
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	var word string
	_, err = fmt.Fscan(out, &word)
	must(t, err)

	next := startLock(t.Context(), single(server.Addr).locks(t).Mutex("second")).granted(t, patience)
	must(t, realredis.Resume(child.Process))

	var seen [4]bool
	_, err = fmt.Fscan(out, &seen[0], &seen[1], &seen[2], &seen[3])
	must(t, err)
	equal(t, "Done closed, Err set, cause is ErrLost, Do returned ErrLost", seen, [4]bool{true, true, true, true})
	must(t, child.Wait())
	must(t, next.Unlock(t.Context()))
}
