package lockimpl

import (
	"errors"
	"fmt"
)

// Test for these with [errors.Is].
var (
	// ErrBusy means that Redis refused the lock during the call: another owner held it or was ahead in the queue.
	ErrBusy = errors.New("lockimpl: lock is busy")
	// ErrNotHeld means that there was nothing to release: the hold was unlocked before, or Redis no longer had it.
	ErrNotHeld = errors.New("lockimpl: lock is not held")
	// ErrLost means that a hold ended before it was unlocked, so work done under it may have been unprotected.
	ErrLost = errors.New("lockimpl: hold was lost")
	// ErrUnknownOutcome means that a request may or may not have taken effect. The caller holds nothing
	// and need do nothing: the client cleans up in the background, and failing that the lease runs out.
	ErrUnknownOutcome = errors.New("lockimpl: outcome unknown")
	// ErrNotReplicated means that fewer replicas acknowledged a write than [WithReplicaAcks] asks for.
	ErrNotReplicated = errors.New("lockimpl: too few replicas acknowledged")
	// ErrClosed means that the [Client] was closed.
	ErrClosed = errors.New("lockimpl: client is closed")
	// ErrUpgrade means that a reader asked to write. Two that did so would wait for each other for ever.
	ErrUpgrade = errors.New("lockimpl: a read hold cannot be upgraded; unlock it, or take the write lock first")
	// ErrOtherSize means that a [Semaphore] is in use with a size other than the caller's.
	ErrOtherSize = errors.New("lockimpl: the semaphore is in use with another size")
)

// Why a hold's context ends.
var (
	errUnlocked      = fmt.Errorf("%w: already unlocked", ErrNotHeld)
	errExpired       = fmt.Errorf("%w: its lease ran out", ErrLost)
	errGone          = fmt.Errorf("%w: Redis no longer has it (%w)", ErrLost, ErrNotHeld)
	errOtherNameLost = fmt.Errorf("%w: another name of its MultiMutex was", ErrLost)
	errClosedOnHold  = fmt.Errorf("%w (%w)", ErrLost, ErrClosed)
)

// Failures of one request that are worth another try.
var (
	errNoReply   = errors.New("no reply from Redis in time")
	errLateGrant = errors.New("the lease ran out before the reply from Redis arrived")
)

var errTicksMissed = errors.New("lockimpl: each claim reached Redis after its tick; the period is too short for the round trip")

var errForeign = errors.New("lockimpl: the name is taken by a key that is not a lock of ours or Redisson's")

func notALock(keyType string, expires bool) error {
	if !expires {
		keyType += " with no TTL"
	}
	return fmt.Errorf("%w: a %s, which is left alone; give the lock a name of its own", errForeign, keyType)
}

func otherSize(size int64, forEver bool) error {
	if forEver {
		return fmt.Errorf("%w: %d; its count has no TTL, so to change that, delete the key with its name while no permit is held", ErrOtherSize, size)
	}
	return fmt.Errorf("%w: %d", ErrOtherSize, size)
}

// Why a release cannot tell whether the hold was lost.
var (
	errMaybeOwnRelease = errors.New("the lock is gone, perhaps by an earlier copy of this release")
	errMaybeOvertaken  = errors.New("the lock is gone, perhaps by the release of its owner's last hold")
)

func named(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("lock %q: %w", name, explained(err))
}

// failed is the error of a call whose last request failed with cause.
func failed(cause error, mayHaveRun bool) error {
	if mayHaveRun {
		return unknownOutcome(cause)
	}
	return cause
}

func unknownOutcome(cause error) error {
	return fmt.Errorf("%w: %w", ErrUnknownOutcome, cause)
}
