package reports

import "slices"

// retried reports, for each summary, whether another one stands for it.
func retried(parts []Summary) []bool {
	gone := make([]bool, len(parts))
	for i, part := range parts {
		for j := 0; part.Interrupted && !gone[i] && j < len(parts); j++ {
			gone[i] = j != i && !gone[j] && parts[j].retries(part)
		}
	}
	return gone
}

// retries reports whether s is a later attempt at an interrupted sweep, which ran all its seeds and found all that it found.
func (s Summary) retries(cut Summary) bool {
	switch {
	case s.Shards != nil && cut.Shards != nil:
		if s.Shards.Of != cut.Shards.Of || !slices.Equal(s.Shards.Have, cut.Shards.Have) {
			return false
		}
	case s.Shards != nil, cut.Shards != nil, len(s.Seeds) == 0, len(cut.Seeds) == 0:
		return false
	case slices.MinFunc(s.Seeds, byFirst).First != slices.MinFunc(cut.Seeds, byFirst).First:
		return false // without shards, only its start tells which sweep it was
	}
	for p, found := range cut.Properties {
		if again := s.Properties[p]; again.Violations < found.Violations || again.Unexcused < found.Unexcused {
			return false
		}
	}
	for _, span := range cut.Seeds {
		if len(absent(s.Seeds, span.First, span.Last, span.First%span.Step, span.Step)) > 0 {
			return false
		}
	}
	// The same runs must have given the same digest.
	return s.Runs != cut.Runs || s.Untrusted+cut.Untrusted > 0 || s.Digest == cut.Digest
}
