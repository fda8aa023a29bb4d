package release

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksim/locksim/internal/realredis"
)

// patience only ends a test that would hang.
const patience = 30 * time.Second

var fairTimers = regexp.MustCompile(`(?m)^(\s*(?:const )?(?:maxQueueTimeout|longWait)\s*=).*$`)

// peerProgram builds testdata/peer with the version's lock, in which those constants are raised. A fair waiter
// asks again at a third of maxQueueTimeout, and the first in line after longWait. Either would hide a lost message.
func (v version) peerProgram(t *testing.T) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	files, err := filepath.Glob(filepath.Join(absolute(t, v.source(t)), "lockimpl", "*.go"))
	must(t, err)
	for _, file := range files {
		if code := read(t, file); fairTimers.Match(code) {
			replace[file] = filepath.Join(dir, filepath.Base(file))
			must(t, os.WriteFile(replace[file], fairTimers.ReplaceAll(code, []byte("$1 time.Hour")), 0o666))
		}
	}
	if len(replace) != 1 {
		t.Fatalf("%s: %d files of lockimpl set maxQueueTimeout; this test needs another way to stop a waiter's polling", v.name, len(replace))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o666))
	return v.build(t, absolute(t, "testdata/peer/peer.go"), quick, "-overlay", filepath.Join(dir, "overlay.json"))
}

// peer is a process with one client of the lock.
type peer struct {
	t       *testing.T
	name    string
	server  *realredis.Server
	input   io.Writer
	answers chan string
}

func startPeer(t *testing.T, name, program string, server *realredis.Server, kind string) *peer {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, server.Addr, lockName, kind)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	p := &peer{t: t, name: name, server: server, input: input, answers: make(chan string, 1)}
	go func() {
		defer close(p.answers)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.answers <- strings.TrimSpace(lines.Text())
		}
	}()
	return p
}

func (p *peer) send(command string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, command)
	must(p.t, err)
}

const silence = "no answer"

func (p *peer) answer(within time.Duration) string {
	select {
	case answer := <-p.answers:
		return answer
	case <-time.After(within):
		return silence
	}
}

func (p *peer) expect(command, want string) {
	p.t.Helper()
	p.send(command)
	if got := p.answer(patience); got != want {
		p.t.Fatalf("%s, %s: got %q, want %q", p.name, command, got, want)
	}
}

// granted waits for a lock call to succeed, and returns its token, which must be above last.
func (p *peer) granted(last int64) int64 {
	p.t.Helper()
	answer := p.answer(patience)
	token, err := strconv.ParseInt(strings.TrimPrefix(answer, "ok "), 10, 64)
	if err != nil || token <= last {
		p.t.Fatalf("%s: got %q, want the lock with a token above %d", p.name, answer, last)
	}
	return token
}

func (p *peer) take(last int64) int64 {
	p.t.Helper()
	p.send("try")
	return p.granted(last)
}

// startWaiting calls Lock on a lock that is held. It returns when the peer has subscribed and been refused
// after that, so that it has no reason left to ask but a message. A peer can do this once.
func (p *peer) startWaiting() {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.server.Addr)
	must(p.t, err)
	defer conn.Close()
	must(p.t, conn.SetDeadline(time.Now().Add(patience)))
	commands := bufio.NewScanner(conn)
	await := func(text string) {
		p.t.Helper()
		for commands.Scan() {
			if strings.Contains(strings.ToLower(commands.Text()), text) {
				return
			}
		}
		p.t.Fatalf("%s does not wait: the server never saw %s (%v)", p.name, text, commands.Err())
	}
	_, err = io.WriteString(conn, "MONITOR\r\n")
	must(p.t, err)
	await("+ok")
	p.send("lock")
	await(`subscribe" `)
	await(`] "eval`)
}
