package worker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// maxKills is how often a job is run again after a signal from outside killed its worker.
const maxKills = 10

// Crash is the error of a job whose worker died.
type Crash struct {
	State  string
	Output string // its panic or its last words

	killed bool
}

func (c *Crash) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the worker process crashed (%s): %s", c.State, c.Output))
}

// Pool shares worker processes among goroutines. It starts them as they are needed.
type Pool struct {
	slots chan *process // nil for one that is not running
}

// NewPool returns a pool of up to size processes. What they print is shown only if they crash.
func NewPool(size int) *Pool {
	p := &Pool{slots: make(chan *process, size)}
	for range size {
		p.slots <- nil
	}
	return p
}

// Size is how many jobs can run at once.
func (p *Pool) Size() int { return cap(p.slots) }

// Close waits for the jobs under way, and ends every process.
func (p *Pool) Close() {
	for range p.Size() {
		if w := <-p.slots; w != nil {
			_ = w.stop()
		}
	}
}

// Do runs a job on a free worker. If ctx ends, it stops that worker at once.
func (p *Pool) Do(ctx context.Context, job Job) (answer Answer, err error) {
	var w *process
	select {
	case w = <-p.slots:
	case <-ctx.Done():
		return answer, ctx.Err()
	}
	defer func() { p.slots <- w }()
	for kills := 0; ctx.Err() == nil; kills++ {
		if w == nil {
			if w, err = start(); err != nil {
				return answer, fmt.Errorf("cannot start a worker: %w", err)
			}
		}
		answer, err = w.ask(ctx, job)
		if err == nil && answer.Trouble == "" {
			return answer, nil
		}
		crash := w.stop()
		if w = nil; err == nil {
			return answer, nil
		}
		if ctx.Err() == nil && (!crash.killed || kills == maxKills) {
			return answer, crash
		}
	}
	return Answer{}, ctx.Err()
}

// Try is Do for one trial, with a crash as one more kind of trouble.
func (p *Pool) Try(ctx context.Context, job Job) (Answer, error) {
	answer, err := p.Do(ctx, job)
	if crash, ok := errors.AsType[*Crash](err); ok {
		return Answer{Trouble: crash.Error()}, nil
	}
	return answer, err
}

type process struct {
	cmd     *exec.Cmd
	jobs    *json.Encoder
	answers *bufio.Reader
	output  lastWords
}

func start() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w := &process{cmd: exec.Command(self)}
	w.cmd.Env = append(os.Environ(), workerVariable+"=1", "GOMAXPROCS=1")
	w.cmd.Stderr = &w.output
	w.cmd.WaitDelay = time.Second
	stdin, stdinErr := w.cmd.StdinPipe()
	stdout, stdoutErr := w.cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	w.jobs, w.answers = json.NewEncoder(stdin), bufio.NewReader(stdout)
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *process) ask(ctx context.Context, job Job) (answer Answer, err error) {
	defer context.AfterFunc(ctx, func() { _ = w.cmd.Process.Kill() })()
	if err := w.jobs.Encode(job); err != nil {
		return answer, err
	}
	for {
		line, err := w.answers.ReadBytes('\n')
		if err != nil {
			return answer, err
		}
		if _, body, marked := bytes.Cut(line, []byte(answerMark)); marked {
			err = json.Unmarshal(body, &answer)
			return answer, err
		}
	}
}

// stop ends the process if it still runs, and says how it ended.
func (w *process) stop() *Crash {
	_ = w.cmd.Process.Kill() // it may be dead already
	_ = w.cmd.Wait()         // its state says more than the error
	output, panicked := w.output.cause()
	return &Crash{State: w.cmd.ProcessState.String(), Output: output, killed: !panicked && !w.cmd.ProcessState.Exited()}
}

// lastWords keeps a process's output from its panic on or, without one, its end.
type lastWords struct {
	kept     []byte
	panicked bool
}

const maxLastWords = 2000

var (
	panicStart = regexp.MustCompile(`(?m)^(panic: |fatal error: )`)
	// These differ from run to run, and the report must not.
	addresses = regexp.MustCompile(`(?m)\((\{?0x|\.\.\.).*\)$| \+0x[0-9a-f]+.*$| in goroutine \d+|^goroutine \d+.*\n`)
)

func (l *lastWords) Write(p []byte) (int, error) {
	l.kept = append(l.kept, p...)
	if at := panicStart.FindIndex(l.kept); at != nil && !l.panicked {
		l.kept, l.panicked = l.kept[at[0]:], true
	}
	if l.panicked {
		l.kept = l.kept[:min(len(l.kept), maxLastWords)]
	} else {
		l.kept = l.kept[max(0, len(l.kept)-maxLastWords):]
	}
	return len(p), nil
}

func (l *lastWords) cause() (string, bool) {
	return addresses.ReplaceAllString(string(l.kept), ""), l.panicked
}
