package observe

import "time"

// Keys are the places on the server that belong to one lock name.
type Keys struct {
	Lock, Queue, Counter string
	// Marker says that Lock is the marker of a job, whose text any client may write.
	Marker bool
	// Records, if set, reads the holders from the server's data, in place of those in Lock.
	Records func(get func(key string) Stored) []Holding
}

// Stored is sim.Stored.
type Stored struct {
	Exists  bool
	Text    string
	Fields  map[string]string
	Scores  map[string]float64
	Expires time.Time
}

// Holding is sim.Record.
type Holding struct {
	Owner   string
	Expires time.Time
}
