package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/locksim/locksim/internal/strictjson"
	"github.com/locksim/locksim/internal/textual"
	"github.com/locksim/locksim/sim/internal/observe"
)

// Switch is a goroutine losing its turn at a mutex or channel operation, on the seeded runtime.
// Shrinking finds those that a failure needs.
type Switch struct {
	Client int           // from 1; its successors after a crash count as the same
	Site   string        // the last part of the package's path, the file and the line, as in "lockimpl/hold.go:71"
	Nth    int           // time that a goroutine of the client comes there, from 1
	For    time.Duration // from 1 ns, which lets the others run first, to 400 µs
}

type switchJSON struct {
	Client int              `json:"client"`
	Site   string           `json:"site"`
	Nth    int              `json:"nth"`
	For    textual.Duration `json:"for"`
}

// MarshalJSON writes the duration as text, such as "250µs".
func (s Switch) MarshalJSON() ([]byte, error) {
	return json.Marshal(switchJSON{s.Client, s.Site, s.Nth, textual.Duration(s.For)})
}

// UnmarshalJSON reads what MarshalJSON writes, and refuses unknown fields.
func (s *Switch) UnmarshalJSON(data []byte) error {
	var j switchJSON
	err := strictjson.Unmarshal(data, &j)
	*s = Switch{j.Client, j.Site, j.Nth, time.Duration(j.For)}
	return err
}

func validateSwitches(switches []Switch) error {
	for i, s := range switches {
		err := cmp.Or(within("client", s.Client, 1, maxClients), within("nth", s.Nth, 1, math.MaxInt32), within("for", s.For, 1, observe.LongestSwitch))
		if s.Site == "" {
			err = errors.New(`"site" is missing`)
		}
		if err != nil {
			return fmt.Errorf("switches[%d]: %w", i, err)
		}
	}
	return nil
}

// converted keeps a nil list nil, and an empty one empty.
func converted[To, From Switch | observe.Switch](switches []From) (list []To) {
	if switches != nil {
		list = make([]To, len(switches))
	}
	for i, s := range switches {
		list[i] = To(s)
	}
	return list
}
