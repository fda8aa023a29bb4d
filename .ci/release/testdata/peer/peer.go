// Command peer is one client of one lock. It is built against each version of lockimpl.
//
//	peer ADDRESS NAME plain|fair
//
// It answers each line of its input with one line: "ok" and a value, "busy", "not-held" or an error.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/lockimpl"
)

type peer struct {
	mutex *lockimpl.Mutex
	holds []*lockimpl.Hold // the innermost last
}

func main() {
	// No lease runs out during a test.
	client := lockimpl.New(redis.NewClient(&redis.Options{Addr: os.Args[1]}), lockimpl.WithLease(time.Hour))
	p := peer{mutex: client.Mutex(os.Args[2])}
	if os.Args[3] == "fair" {
		p.mutex = client.FairMutex(os.Args[2])
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		switch value, err := p.do(input.Text()); {
		case err == nil:
			fmt.Println("ok", value)
		case errors.Is(err, lockimpl.ErrBusy):
			fmt.Println("busy")
		case errors.Is(err, lockimpl.ErrNotHeld), errors.Is(err, lockimpl.ErrLost):
			fmt.Println("not-held")
		default:
			fmt.Printf("error %q\n", err)
		}
	}
}

func (p *peer) do(command string) (string, error) {
	ctx := context.Background()
	switch command {
	case "lock":
		return p.keep(p.mutex.Lock(ctx))
	case "try":
		return p.keep(p.mutex.TryLock(ctx))
	case "re-enter":
		return p.keep(p.mutex.TryLock(p.holds[len(p.holds)-1].Context()))
	case "unlock":
		hold := p.holds[len(p.holds)-1]
		p.holds = p.holds[:len(p.holds)-1]
		return "", hold.Unlock(ctx)
	case "force":
		freed, err := p.mutex.ForceUnlock(ctx)
		return fmt.Sprint(freed), err
	case "locked":
		locked, err := p.mutex.IsLocked(ctx)
		return fmt.Sprint(locked), err
	}
	return "", fmt.Errorf("no command %q", command)
}

func (p *peer) keep(hold *lockimpl.Hold, err error) (string, error) {
	if err != nil {
		return "", err
	}
	p.holds = append(p.holds, hold)
	return fmt.Sprint(hold.Token()), nil
}
