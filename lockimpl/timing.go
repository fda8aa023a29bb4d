package lockimpl

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	defaultLease = 30 * time.Second
	minLease     = 10 * time.Millisecond
	maxLease     = 365 * 24 * time.Hour

	// retention is how long Redis keeps an idle name's token counter, and the bar against an owner's late requests.
	retention = 10 * time.Minute

	// maxTries bounds the requests of a call that has no reason to wait.
	maxTries = 4
	// cleanupGrace is how long a failed lock call waits for its clean-up before it leaves that to the background.
	cleanupGrace = 100 * time.Millisecond
	// waitGrace is how far past its wait limit TryLockFor waits for a reply.
	waitGrace = time.Second
	// minPatience keeps a very short lease from turning an ordinary hiccup into a time-out.
	minPatience = 250 * time.Millisecond

	// After a release, a waiter for a plain lock leaves turnLength to each client that has waited longer, up to maxYield.
	turnLength = 5 * time.Millisecond
	maxYield   = 100 * time.Millisecond

	// pollInterval is how often a waiter asks for a lock that another library has, as that publishes no release.
	pollInterval = 100 * time.Millisecond
	// twinWindow is how long a message in a cluster waits for its copy.
	twinWindow = 2 * time.Millisecond

	// handOverGrace is how long a lock that was handed over goes without its full lease. A shorter hold saves the request.
	handOverGrace = 100 * time.Millisecond
	// longWait is when the first in a fair queue starts to listen for a forced release of Redisson's, which takes a subscription.
	longWait = 100 * time.Millisecond

	maxQueueTimeout = 5 * time.Second
	maxHeartbeat    = maxQueueTimeout / 3
)

// validity is how long after sending its request a holder may rely on a lease.
// The margin covers a server clock that is 1% fast, twice over, and Redis's rounding to milliseconds.
func validity(lease time.Duration) time.Duration {
	return lease - lease/50 - 2*time.Millisecond
}

// Everything else scales with the lease, so that a short lease also means a quick recovery.

func (s *settings) renewInterval() time.Duration { return s.lease / 3 }

// renewSlack is how early a hold is renewed in order to share a request with others.
func (s *settings) renewSlack() time.Duration { return s.lease / 12 }

// renewPatience is how long the renewal of a lease may stay unanswered before another is sent beside it.
func renewPatience(lease time.Duration) time.Duration { return lease / 10 }

// renewRetry is the pause after a renewal that failed.
func renewRetry(lease time.Duration) time.Duration { return lease / 32 }

func (s *settings) requestTimeout() time.Duration { return max(s.lease/3, minPatience) }

// alarmSlack is how late the alarm may ring that requests with the usual time-out share.
func alarmSlack(timeout time.Duration) time.Duration { return timeout / 1000 }

// ackTimeout bounds WAIT. It is shorter than requestTimeout.
func (s *settings) ackTimeout() time.Duration { return min(s.requestTimeout()/2, time.Second) }

// queueTimeout is how long a silent waiter keeps its place in a fair queue.
func (s *settings) queueTimeout() time.Duration {
	return min(max(s.lease, 3*minPatience), maxQueueTimeout)
}

func (s *settings) heartbeat() time.Duration { return s.queueTimeout() / 3 }

func (s *settings) pingInterval() time.Duration { return max(s.lease/2, minPatience) }

func (s *settings) maxBackoff() time.Duration { return min(s.requestTimeout()/4, time.Second) }

// backoff is the pause after so many failures in a row.
func (s *settings) backoff(failures int) time.Duration {
	return min(4*time.Millisecond<<min(failures, 10), s.maxBackoff())
}

// stagger is a delay too short to matter. It makes goroutines that one event wakes act in a fixed order.
func stagger(serial uint64) time.Duration {
	return time.Duration(1 + serial%1000)
}

// ended is ctx.Err, whether or not the deadline's timer has fired yet. The cause is only quoted:
// it may be another call's error, as in an errgroup, and must not pass for this one's.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
			return context.DeadlineExceeded
		}
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %s", err, cause.Error())
	}
	return err
}
