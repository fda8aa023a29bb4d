package promises

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/locksim/locksim/lockimpl"
)

// This file has what docs/recording.md promises of a history's writer or logger, and of events that are dropped.

var errDiskFull = errors.New("the disk is full")

func failWrite([]byte) (int, error) { return 0, errDiskFull }

// giveUp makes a call that has two events, and sends nothing.
func (s *scene) giveUp(client *lockimpl.Client, name string) {
	_, _ = s.mutexOf(client, name).Lock(s.contextFor(0))
}

// gaveUp is what giveUp records.
var gaveUp = []string{"lock", "locked cancelled"}

func writesItsHistory(s *scene) {
	for _, part := range []func(*scene){spellsNames, writesWholeLines, sharesAWriter, takesTheLaterSink, boundsWhatWaitsToBeWritten} {
		part(s)
	}
}

func spellsNames(s *scene) {
	const promise = "a name is recorded as it is, or quoted if it is not UTF-8 or starts with a quote"
	for _, logs := range []bool{false, true} {
		j := &journal{scene: s, logs: logs}
		client := s.client(j.option())
		for _, name := range []string{"a b~\x7f", "\n", "a\x1f", `a"`, `a\`, "é", "\xff", `"\xff"`} {
			s.giveUp(client, name)
			if name[0] == '\xff' || name[0] == '"' {
				name = strconv.Quote(name)
			}
			s.expect(ofOneCall(name, j.gets(promise, gaveUp...)...), promise)
		}
	}
}

func writesWholeLines(s *scene) {
	const promise = "a writer gets whole lines, in writes of up to 4 KiB unless one line is longer"
	j := &journal{scene: s}
	client := s.link().client(j.option())
	for _, length := range []int{1500, 1500, 5000, 1500} {
		s.giveUp(client, strings.Repeat("x", length))
	}
	j.gets(promise, slices.Repeat(gaveUp, 4)...)
	for _, p := range j.kept() {
		s.expect(bytes.HasSuffix(p, []byte("\n")) && (len(p) <= 4096 || bytes.Count(p, []byte("\n")) == 1), promise)
	}
	j.next(func(p []byte) (int, error) { return j.keep(p[:1]) })
	s.giveUp(client, s.name)
	j.gets("a short write loses nothing", gaveUp...)

	hold := s.take(s.mutexOf(client, s.name))
	j.next(func(p []byte) (int, error) {
		time.Sleep(promptly)
		return j.keep(p)
	})
	s.pass(promptly)
	s.release(hold)
	s.pass(promptly)
	j.gets("an event that comes during a write is written next", "lock", "locked ok", "unlock")

	// This one cannot be the key of a map.
	type uncomparable struct {
		*journal
		_ []byte
	}
	s.giveUp(s.client(lockimpl.WithHistory(uncomparable{journal: j})), s.name)
	j.gets("any writer will do", gaveUp...)
}

func sharesAWriter(s *scene) {
	const promise = "clients may share a writer, and differ in their names and ids"
	j := &journal{scene: s}
	var writing atomic.Int32
	var overlapped atomic.Bool
	j.each(func(p []byte) (int, error) {
		defer writing.Add(-1)
		if writing.Add(1) > 1 {
			overlapped.Store(true)
		}
		time.Sleep(promptly)
		return j.keep(p)
	})
	for range 2 {
		s.giveUp(s.client(j.option()), s.name)
		s.pass(promptly / 10)
	}
	s.pass(2 * promptly)
	lines := j.gets(promise, slices.Repeat(gaveUp, 2)...)
	s.expect(!overlapped.Load() && lines[0].Client != lines[2].Client && lines[0].Call != lines[2].Call, promise)
}

func takesTheLaterSink(s *scene) {
	const promise = "of two options for the history, the later one counts"
	for _, logs := range []bool{false, true} {
		earlier, later := &journal{scene: s, logs: !logs}, &journal{scene: s, logs: logs}
		s.giveUp(s.client(earlier.option(), later.option()), s.name)
		later.gets(promise, gaveUp...)
		earlier.has(promise)
	}
	for _, none := range []lockimpl.Option{lockimpl.WithHistory(nil), lockimpl.WithHistoryLogger(nil)} {
		_, err := s.mutex(none).TryLock(s.ctx)
		s.expect(says(err, "is nil"), "with a bad option, every call says why")
		s.release(s.take(s.mutex(none, s.journal().option())))
	}
}

func ownsUpToGaps(s *scene) {
	for _, part := range []func(*scene){survivesAFailedWrite, mendsATornLine, retriesItsGap, logsOnlyGapsAboveInfo, outlastsAStuckWriter, closesAroundASlowLogger} {
		part(s)
	}
}

func survivesAFailedWrite(s *scene) {
	const promise = "a batch that the writer fails to take is dropped, and a gap says when and how many"
	for way, fail := range []func([]byte) (int, error){
		failWrite,
		func([]byte) (int, error) { panic(errDiskFull) },
		func([]byte) (int, error) { runtime.Goexit(); return 0, nil },
		func([]byte) (int, error) { return 0, nil },
	} {
		var w witness
		j := s.journal()
		j.logs = j.logs && way < 3 // slog takes no notice of a short write
		client := s.client(j.option(), w.logger())
		j.next(fail)
		first := time.Now()
		s.giveUp(client, s.name)
		s.pass(promptly / 3)
		s.giveUp(client, s.name)
		last := time.Now()
		s.pass(time.Second)
		gap := j.gets(promise, "gap")[0]
		s.expect(gap.Value == 4 && isAt(gap.At, first) && isAt(gap.Until, last), promise)
		s.expect(w.logged(`WARN msg="lock history has a gap"`), "the logger is warned of a gap")
		s.giveUp(client, s.name)
		j.gets("the history goes on after a gap", gaveUp...)
		err := client.Close()
		s.expect(says(err, "lacks 4 events, and says so") && (way > 1 || says(err, errDiskFull.Error())), "Close returns an error with the count of dropped events")
		j.expectSound()
	}
}

func mendsATornLine(s *scene) {
	const promise = "a write that fails within a line spoils no other, and the gap counts the lines that were not written whole"
	for whole := range 2 {
		for _, beyond := range []int{0, 1, 10} {
			j := &journal{scene: s}
			client := s.client(j.option())
			s.giveUp(client, s.name)
			j.gets(promise, gaveUp...)
			j.next(func(p []byte) (int, error) {
				n, _ := j.keep(p[:whole*(bytes.IndexByte(p, '\n')+1)+beyond])
				return n, errDiskFull
			})
			s.giveUp(client, s.name)
			s.pass(promptly)
			if beyond == 1 {
				j.next(failWrite)
			}
			_ = client.Close()
			lines := j.has(promise, append(slices.Clone(gaveUp[:whole+min(beyond, 1)]), "gap")...)
			s.expect(lines[len(lines)-1].Value == int64(2-whole), promise)
		}
	}
}

func retriesItsGap(s *scene) {
	const promise = "writing the gap line is tried again each second"
	var tries atomic.Int32
	j := s.journal()
	client := s.client(j.option())
	failAndCount := func(p []byte) (int, error) {
		tries.Add(1)
		return failWrite(p)
	}
	j.each(failAndCount)
	first := time.Now()
	s.giveUp(client, s.name)
	s.pass(time.Second / 2)
	s.giveUp(client, s.name)
	last := time.Now()
	s.pass(2 * time.Second)
	s.expect(tries.Load() == 3, promise)
	j.each(nil)
	s.pass(time.Second)
	gap := j.has(promise, "gap")[0]
	s.expect(gap.Value == 4 && isAt(gap.At, first) && isAt(gap.Until, last), "one gap covers all that was dropped meanwhile")

	j.each(failWrite)
	s.giveUp(client, s.name)
	began := time.Now()
	err := client.Close()
	s.expect(says(err, "lacks 6 events, and does not say so") && errors.Is(err, errDiskFull) && time.Since(began) < promptly, "Close reports a gap that it could not write")
}

func logsOnlyGapsAboveInfo(s *scene) {
	const promise = "if the handler leaves out Info, every event is dropped, and only the gaps are logged"
	j := &journal{scene: s, logs: true}
	client := s.client(lockimpl.WithHistoryLogger(slog.New(slog.NewJSONHandler(j, &slog.HandlerOptions{Level: slog.LevelError}))))
	s.giveUp(client, s.name)
	s.expect(says(client.Close(), "lacks 2 events") && j.has(promise, "gap")[0].Value == 2, promise)
}

func outlastsAStuckWriter(s *scene) {
	j := s.journal()
	resume := make(chan struct{})
	defer close(resume)
	j.each(func(p []byte) (int, error) {
		<-resume
		return len(p), nil
	})
	client := s.link().client(j.option())
	m := s.mutexOf(client, s.name)
	hold := s.take(m)
	s.pass(lease + promptly)
	s.release(hold)
	s.take(m)

	const promise = "Close releases the locks first, and waits 5 s for a writer that hangs"
	began := time.Now()
	closing := s.start(func() (*lockimpl.Hold, error) { return nil, client.Close() })
	s.expect(!s.exists(s.name), promise)
	s.expect(says(closing.result(), "lacks up to 10 events") && within(time.Since(began), 5*time.Second, promptly), promise)
}

func closesAroundASlowLogger(s *scene) {
	const promise, events = "within its 5 s, Close has a slow logger say what the history lacks", 20
	j := &journal{scene: s, logs: true}
	j.each(func(p []byte) (int, error) {
		time.Sleep(450 * time.Millisecond)
		return j.keep(p)
	})
	client := s.client(j.option())
	for range events / 2 {
		s.giveUp(client, s.name)
	}
	err := client.Close()
	lines := j.fresh()
	written := len(lines) - 1
	s.expect(written > events/4 && lines[written].Kind == "gap" && lines[written].Value == int64(events-written) &&
		says(err, fmt.Sprintf("lacks %d events, and says so", events-written)), promise)
}

// tally is a handler that counts a history's events and formats none, so that megabytes of them take no time.
type tally struct {
	slog.Handler
	resume           chan struct{}
	written, dropped atomic.Int64
}

func (t *tally) Enabled(context.Context, slog.Level) bool { return true }

func (t *tally) Handle(_ context.Context, r slog.Record) error {
	<-t.resume
	for field := range r.Attrs {
		switch field.Key {
		case "call":
			t.written.Add(1)
		case "value":
			t.dropped.Add(field.Value.Int64())
		}
	}
	return nil
}

func boundsWhatWaitsToBeWritten(s *scene) {
	const room, nameSize = 8 << 20, 256 << 10
	const calls = room / nameSize / 2 // that fit, with four events each
	t := &tally{Handler: slog.DiscardHandler, resume: make(chan struct{})}
	client := s.client(lockimpl.WithHistoryLogger(slog.New(t)))
	s.giveUp(client, s.name)
	s.pass(promptly)
	// Its errors quote only the short name, which is much quicker.
	both := client.MultiMutex([]string{s.name, strings.Repeat("x", nameSize)})
	for range calls + 1 {
		_, _ = both.Lock(s.contextFor(0))
	}
	close(t.resume)
	s.pass(promptly)
	s.expect(t.written.Load() == 2+4*calls && t.dropped.Load() == 4, "up to 8 MiB of events wait for a writer that is stuck, and a gap counts the later ones")
	s.giveUp(client, s.name)
	s.expect(says(client.Close(), "lacks 4 events, and says so") && t.written.Load() == 4+4*calls, "there is room again once the writer has caught up")
}
