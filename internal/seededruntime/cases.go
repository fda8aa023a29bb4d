package seededruntime

// CaseNote says that a saved case is of the other runtime, and how to get its own. Otherwise it is empty.
// A stock case without a digest was written by hand, and belongs to neither.
func CaseNote(seeded bool, digest uint64) string {
	switch {
	case seeded == Active():
		return ""
	case seeded:
		return "The case was saved on the seeded runtime, and this is the stock one, so its run is not the same. Put simrun before the go command, as in simrun go test or simrun go build."
	case digest == 0:
		return ""
	}
	return "The case was saved on the stock runtime, and this is the seeded one, so its run is not the same. Use the go command without simrun."
}
