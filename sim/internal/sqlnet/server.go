// Package sqlnet puts a real database on the simulated network: a database/sql driver for clients,
// and a server that hands each statement to the engine as it arrives.
package sqlnet

import (
	"database/sql/driver"
	"fmt"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/model"
	"github.com/locksim/locksim/sim/internal/bubble"
	"github.com/locksim/locksim/sim/internal/kernel"
	"github.com/locksim/locksim/sim/internal/observe"
	"github.com/locksim/locksim/sim/internal/sqlengine"
)

// Server is a database's host. The kernel's rule on who may call what holds here too.
type Server struct {
	w       *observe.World
	host    *observe.Host
	outside *bubble.Outside
	engine  *sqlengine.Engine // nil if it could not be opened
	driver  driver.Driver
	// sessions are the open ones, oldest first.
	sessions []*session
}

// session is the server's end of a connection.
type session struct {
	sqlengine.Session
	client  *observe.Host // nil for a direct one
	request sqlengine.Request
	answer  func(sqlengine.Result) // nil unless a request is under way
	number  int64                  // of its latest request
	unit    int64                  // the number of the request that began its transaction, or else the latest
	quiet   bool                   // the request is the server's own, and is not told
	// committing is true from the end of a statement outside a transaction until its commit, and left if the client has gone meanwhile.
	committing, left bool
}

// Open adds the host, and connects to the engine. If that fails, the run stops.
func Open(w *observe.World, outside *bubble.Outside, name string, connector driver.Connector) *Server {
	s := &Server{w: w, host: w.AddHost(name, observe.Service, 0), outside: outside, driver: connector.Driver()}
	s.step(func() (_ []sqlengine.Finished, err error) {
		if s.engine, err = sqlengine.Open(connector); err == nil {
			outside.OnClose(s.engine.Close)
		}
		return nil, err
	})
	return s
}

// SharesFile reports whether two servers are one SQLite database.
func (s *Server) SharesFile(other *Server) bool {
	return s.engine != nil && other.engine != nil && s.engine.File != "" && s.engine.File == other.engine.File
}

// step has the engine do something, and answers the requests that finish.
func (s *Server) step(job func() ([]sqlengine.Finished, error)) {
	if s.w.Stopped() {
		return
	}
	var finished []sqlengine.Finished
	var failure error
	if err := s.outside.Do(func() { finished, failure = job() }); err != nil {
		failure = err
	}
	if failure != nil {
		s.w.Stop(fmt.Errorf("the database %s: %w", s.host.Name, failure))
		return
	}
	for _, f := range finished {
		c := s.sessionOf(f.Session)
		if !c.quiet || f.Result.Err != nil {
			s.note(c, "%s runs %s's %s%s", s.host.Name, c.owner(), describe(c.request), outcome(c.request, f.Result))
		}
		if c.client != nil && c.request.Kind == sqlengine.Query {
			s.w.Moment(faults.Read, observe.Where{Client: c.client})
		}
		answer := c.answer
		c.answer = nil
		answer(f.Result)
	}
}

func (s *Server) sessionOf(inner *sqlengine.Session) *session {
	for _, c := range s.sessions {
		if &c.Session == inner {
			return c
		}
	}
	panic("the engine has a session that the server has not")
}

func (c *session) owner() string {
	if c.client == nil {
		return "the test"
	}
	return c.client.Name
}

// note tells a client's step. The notes of one transaction share a Version, so that a story keeps them together.
func (s *Server) note(c *session, format string, args ...any) {
	if c.client != nil {
		s.w.Log(model.Event{Kind: model.Note, Client: c.client.Name, Node: s.host.Name, Version: c.unit, Text: fmt.Sprintf(format, args...)})
	}
}

func (s *Server) accept(client *observe.Host) *session {
	c := &session{client: client}
	s.sessions = append(s.sessions, c)
	return c
}

// receive runs a request that has arrived.
func (s *Server) receive(c *session, number int64, request sqlengine.Request, answer func(sqlengine.Result)) {
	if c.number = number; !c.InTransaction {
		c.unit = number
	}
	if c.client != nil && !c.InTransaction && !s.w.Stopped() && s.engine.Overlaps(request) {
		s.autocommit(c, request, answer)
	} else {
		s.run(c, request, false, answer)
	}
}

// autocommit commits a statement a moment after it has run. If it took no time,
// two that check and then write, such as INSERT … WHERE NOT EXISTS, could never race.
func (s *Server) autocommit(c *session, request sqlengine.Request, answer func(sqlengine.Result)) {
	s.run(c, sqlengine.Request{Kind: sqlengine.Begin, Text: "BEGIN"}, true, func(sqlengine.Result) {})
	s.run(c, request, false, func(result sqlengine.Result) {
		last := sqlengine.Request{Kind: sqlengine.Commit, Text: "COMMIT"}
		if result.Failure() != nil {
			last = sqlengine.Request{Kind: sqlengine.Rollback, Text: "ROLLBACK"}
		}
		c.committing = true
		s.w.After(kernel.MaxLatency, func() {
			s.run(c, last, true, func(ended sqlengine.Result) {
				if ended.Err != nil {
					result = ended
				}
				if c.committing = false; c.left {
					s.w.After(0, func() { s.end(c) })
				}
				answer(result)
			})
		})
	})
}

func (s *Server) run(c *session, request sqlengine.Request, quiet bool, answer func(sqlengine.Result)) {
	number := c.number
	c.request, c.quiet, c.answer = request, quiet, answer
	s.step(func() ([]sqlengine.Finished, error) { return s.engine.Run(&c.Session, request) })
	if !c.Waits {
		return
	}
	s.note(c, "%s", s.tellWait(c))
	s.w.Reached("SQL waited for a lock")
	if c.Patience > 0 {
		s.w.After(c.Patience, func() {
			if c.Waits && c.number == number {
				s.step(func() ([]sqlengine.Finished, error) { return s.engine.GiveUp(&c.Session) })
			}
		})
	}
}

func (s *Server) tellWait(c *session) string {
	holder := "another transaction"
	if len(c.Blockers) > 0 {
		holder = s.sessionOf(c.Blockers[0]).owner()
	}
	return fmt.Sprintf("%s's %s waits in %s for %s", c.owner(), describe(c.request), s.host.Name, holder)
}

// Waits tells of each request that waits for a lock.
func (s *Server) Waits() (waits []string) {
	for _, c := range s.sessions {
		if c.Waits {
			waits = append(waits, s.tellWait(c))
		}
	}
	return waits
}

// end closes a session, if it is open.
func (s *Server) end(c *session) {
	if c.committing {
		c.left = true
		return
	}
	for i, open := range s.sessions {
		if open != c {
			continue
		}
		if c.InTransaction {
			s.note(c, "%s loses %s's connection, and rolls back its transaction", s.host.Name, c.owner())
		}
		s.sessions = append(s.sessions[:i], s.sessions[i+1:]...)
		s.step(func() ([]sqlengine.Finished, error) { return s.engine.End(&c.Session) })
		return
	}
}
