package sim

import (
	"encoding/json"
	"time"

	"github.com/locksim/locksim/faults"
	"github.com/locksim/locksim/internal/strictjson"
	"github.com/locksim/locksim/internal/textual"
)

// Settings is a [Scenario] as data: its lock and workload by name, and every other field that shapes a run as it is.
type Settings struct {
	Lock        string        `json:"lock"`
	Workload    string        `json:"workload"`
	Topology    Topology      `json:"topology"`
	Faults      []faults.Kind `json:"fault_kinds"`
	Fence       Fence         `json:"fence"`
	Store       Storage       `json:"store"`
	Idempotent  bool          `json:"idempotent"`
	Acks        int           `json:"acks"`
	MinReplicas int           `json:"min_replicas"`
	Persist     Persist       `json:"persist"`
	Clients     int           `json:"clients"`
	Threads     int           `json:"threads"`
	Rounds      int           `json:"rounds"`
	Replicas    int           `json:"replicas,omitempty"`
	OneSlot     bool          `json:"one_slot,omitempty"`
	NoWait      bool          `json:"no_wait,omitempty"`

	Lease, Hold, Think, FailoverTimeout time.Duration `json:"-"`
}

// Settings returns s as data.
func (s Scenario) Settings() Settings {
	return Settings{
		Lock: s.Lock.Name, Workload: s.Workload.Name, Topology: s.Topology, Faults: s.Faults,
		Fence: s.Fence, Store: s.Store, Idempotent: s.Idempotent, Acks: s.Acks, MinReplicas: s.MinReplicas, Persist: s.Persist,
		Clients: s.Clients, Threads: s.Threads, Rounds: s.Rounds, Lease: s.Lease, Hold: s.Hold, Think: s.Think,
		Replicas: s.Replicas, FailoverTimeout: s.FailoverTimeout, OneSlot: s.OneSlot, NoWait: s.NoWait,
	}
}

// Scenario joins the settings with the code that they name. The result is not yet resolved.
func (s Settings) Scenario(lock Lock, workload Workload) Scenario {
	return Scenario{
		Lock: lock, Workload: workload, Topology: s.Topology, Faults: s.Faults,
		Fence: s.Fence, Store: s.Store, Idempotent: s.Idempotent, Acks: s.Acks, MinReplicas: s.MinReplicas, Persist: s.Persist,
		Clients: s.Clients, Threads: s.Threads, Rounds: s.Rounds, Lease: s.Lease, Hold: s.Hold, Think: s.Think,
		Replicas: s.Replicas, FailoverTimeout: s.FailoverTimeout, OneSlot: s.OneSlot, NoWait: s.NoWait,
	}
}

type plainSettings Settings

type settingsJSON struct {
	plainSettings
	Lease textual.Duration `json:"lease"`
	Hold  textual.Duration `json:"hold,omitempty"`
	Think textual.Duration `json:"think,omitempty"`

	FailoverTimeout textual.Duration `json:"failover_timeout,omitempty"`
}

// MarshalJSON writes durations as text, such as "30s".
func (s Settings) MarshalJSON() ([]byte, error) {
	return json.Marshal(settingsJSON{plainSettings(s), textual.Duration(s.Lease), textual.Duration(s.Hold), textual.Duration(s.Think), textual.Duration(s.FailoverTimeout)})
}

// UnmarshalJSON reads what MarshalJSON writes, and refuses unknown fields.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var j settingsJSON
	if err := strictjson.Unmarshal(data, &j); err != nil {
		return err
	}
	*s = Settings(j.plainSettings)
	s.Lease, s.Hold, s.Think = time.Duration(j.Lease), time.Duration(j.Hold), time.Duration(j.Think)
	s.FailoverTimeout = time.Duration(j.FailoverTimeout)
	s.Topology, s.Fence, s.Store, s.Persist = textual.Fold(s.Topology), textual.Fold(s.Fence), textual.Fold(s.Store), textual.Fold(s.Persist)
	for i, kind := range s.Faults {
		s.Faults[i] = textual.Fold(kind)
	}
	return nil
}
