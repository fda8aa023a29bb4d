package observe

import (
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/dice"
	"github.com/locksim/locksim/internal/survey"
	"github.com/locksim/locksim/model"
)

// surveyor lists the steps of a run, for a search. A World that has none pays nothing.
type surveyor struct {
	survey.Survey
	w     *World
	ended bool

	reached  map[faults.Moment]int
	named    map[*Host]survey.Step // each client's latest moment, until its message leaves
	requests map[int64]int         // the step of each
	counted  int                   // events
	changes  int
}

// BeginSurvey must come before the run.
func (w *World) BeginSurvey() {
	w.surveyor = &surveyor{w: w, reached: map[faults.Moment]int{}, named: map[*Host]survey.Step{}, requests: map[int64]int{}}
}

// EndSurvey marks the end of the rounds, after which no fault can be aimed.
func (w *World) EndSurvey() {
	if s := w.surveyor; s.open() {
		s.ended, s.End = true, w.Now()
	}
}

// Survey returns the survey of a finished run, or nil if none was begun.
func (w *World) Survey() *survey.Survey {
	s := w.surveyor
	if s == nil {
		return nil
	}
	w.EndSurvey()
	s.NeedsPeers = w.Topology.NeedsPeers()
	for _, h := range w.hosts {
		if h.Role == Node && h.dialled {
			s.Dialled = append(s.Dialled, h.Index)
		}
	}
	return &s.Survey
}

func (s *surveyor) open() bool { return s != nil && !s.ended }

func (s *surveyor) step(m faults.Moment, client *Host) survey.Step {
	for ; s.counted < len(s.w.Events); s.counted++ {
		if kind := s.w.Events[s.counted].Kind; kind != model.Switch && kind != model.Message {
			s.changes++
		}
	}
	return survey.Step{At: s.w.Now(), Name: strings.ReplaceAll(string(m), "-", " "), Moment: m, Nth: s.reached[m], Client: client.Index, Changes: s.changes}
}

func (s *surveyor) moment(m faults.Moment, client *Host) {
	if !s.open() {
		return
	}
	s.reached[m]++
	switch m {
	case faults.Sent, faults.Answered:
	case faults.Holding:
		s.Steps = append(s.Steps, s.step(m, client))
	default:
		s.named[client] = s.step(m, client)
	}
}

// message notes a message of a client's. It is aimed at by its own moment, if it has one, since that reads better in a case.
func (s *surveyor) message(p *Pipe, packet Packet, m faults.Moment) {
	if !s.open() {
		return
	}
	client, server := p.ends()
	step, named := s.step(m, client), s.named[client]
	request, answers := s.requests[packet.Request]
	answers = answers && packet.Request != 0
	switch {
	case named.Moment != "" && named.At == step.At && strings.HasSuffix(named.Name, " sent") == (m == faults.Sent):
		step.Name, step.Moment, step.Nth = named.Name, named.Moment, named.Nth
		delete(s.named, client)
	case m == faults.Sent:
		step.Name = firstWord(packet.Text()) + " sent"
	case answers:
		step.Name = strings.TrimSuffix(s.Steps[request].Name, " sent") + " answered"
	default:
		step.Name = "notified"
	}
	step.Message, step.Lock, step.Content = faults.Reply, server.Role == Node, xxhash.Sum64(packet.Data)
	switch call := packet.Call; {
	case call != nil && call.Op == Acquire && !call.Done: // a waiter's requests may carry the time
		step.Content = uint64(call.Hold)
	case answers:
		step.Content = dice.Mix(s.Steps[request].Content, step.Content)
		s.Steps[request].Content = step.Content
	}
	if m == faults.Sent {
		step.Message, s.requests[packet.Request] = faults.Request, len(s.Steps)
	}
	if p.conn != nil {
		if left, waits := p.conn.socket.Patience(); waits {
			step.Patient = step.At + left
		}
	}
	s.Steps = append(s.Steps, step)
}

// firstWord names a request without the keys and numbers that differ from run to run.
func firstWord(text string) string {
	const longest = 24
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return "request"
	}
	word := []rune(strings.ToLower(words[0]))
	return string(word[:min(len(word), longest)])
}

func (s *surveyor) packet(p *Pipe, data []byte) {
	if s.open() {
		ends := dice.Mix(uint64(p.From.ID()), uint64(p.To.ID()))
		s.Packets = append(s.Packets, survey.Packet{At: s.w.Now(), Hash: dice.Mix(ends, xxhash.Sum64(data))})
	}
}

// heldBack marks a packet whose sender is frozen. It has run into the fault now, and not only when it fails to arrive.
func (s *surveyor) heldBack(p *Pipe) {
	if s.open() && p.From.Frozen() {
		s.packet(p, nil)
	}
}

func (s *surveyor) hungUp(c *Conn) {
	if s.open() && c.awaits && !c.Client.Dead() && !slices.Contains(s.TimeOuts, s.w.Now()) {
		s.TimeOuts = append(s.TimeOuts, s.w.Now())
	}
}
