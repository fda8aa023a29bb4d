package observe

import (
	"github.com/locksim/locksim/faults"
)

// skew puts a client's clock wrong.
func (s *Strike) skew() {
	w, client := s.w, s.Client
	switch {
	case client.Dead():
	case s.Mode == faults.Jump:
		way := map[bool]string{true: "ahead", false: "back"}[s.Shift > 0]
		s.Begin(client, nil, "%s's wall clock jumps %v %s", client.Name, Round(s.Shift.Abs()), way)
		client.Jump(s.Shift)
		w.onNewHost = append(w.onNewHost, func(h *Host) { // on the same machine
			if h.Role == Client && h.Index == client.Index {
				h.Jump(s.Shift)
			}
		})
		s.End()
	case !client.Drifts():
		fast := int64(float64(s.Shift) / float64(s.Length) * 1e6)
		way := map[bool]string{true: "fast", false: "slow"}[fast > 0]
		s.Begin(client, nil, "%s's clock runs %.3g%% %s for %v", client.Name, float64(max(fast, -fast))/1e4, way, Round(s.Length))
		s.Detail("", int(fast))
		client.Drift(fast, s.Length)
		w.After(s.Length, s.End)
	}
}
