package faults

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/locksim/locksim/internal/textual"
)

type faultJSON struct {
	Kind   Kind             `json:"kind"`
	Mode   Mode             `json:"mode,omitempty"`
	Moment Moment           `json:"moment,omitempty"`
	Nth    int              `json:"nth,omitempty"`
	By     int              `json:"by,omitempty"`
	At     textual.Duration `json:"at,omitempty"`
	Client int              `json:"client,omitempty"`
	Server int              `json:"server,omitempty"`
	Length textual.Duration `json:"length,omitempty"`
	OneWay Mode             `json:"one_way,omitempty"`
	Detect textual.Duration `json:"detect,omitempty"`
	Notify textual.Duration `json:"notify,omitempty"`
	Linger bool             `json:"linger,omitempty"`
	Shift  textual.Duration `json:"shift,omitempty"`
	Key    int              `json:"key,omitempty"`
	Step   int              `json:"step,omitempty"`
}

// MarshalJSON writes durations as text, such as "1.5s".
func (f Fault) MarshalJSON() ([]byte, error) {
	return json.Marshal(faultJSON{
		Kind: f.Kind, Mode: f.Mode, Moment: f.Moment, Nth: f.Nth, By: f.By, At: textual.Duration(f.At),
		Client: f.Client, Server: f.Server, Length: textual.Duration(f.Length), OneWay: f.OneWay,
		Detect: textual.Duration(f.Detect), Notify: textual.Duration(f.Notify), Linger: f.Linger, Shift: textual.Duration(f.Shift), Key: f.Key, Step: f.Step,
	})
}

// UnmarshalJSON reads what MarshalJSON writes, and refuses unknown fields.
func (f *Fault) UnmarshalJSON(data []byte) error {
	var j faultJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j); err != nil {
		return err
	}
	*f = Fault{
		Kind: textual.Fold(j.Kind), Mode: textual.Fold(j.Mode), Moment: textual.Fold(j.Moment), Nth: j.Nth, By: j.By, At: time.Duration(j.At),
		Client: j.Client, Server: j.Server, Length: time.Duration(j.Length), OneWay: textual.Fold(j.OneWay),
		Detect: time.Duration(j.Detect), Notify: time.Duration(j.Notify), Linger: j.Linger, Shift: time.Duration(j.Shift), Key: j.Key, Step: j.Step,
	}
	return nil
}
