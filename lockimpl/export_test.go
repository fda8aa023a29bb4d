package lockimpl

// ScriptSources lets tests load the scripts first, so that each request is exactly one command.
func ScriptSources() (sources []string) {
	for _, s := range []*script{
		acquireScript, fairAcquireScript, releaseScript, fairReleaseScript, recountScript, renewScript, inspectScript,
	} {
		sources = append(sources, s.source)
	}
	return sources
}

// StopTimer stands in for a timer that is late.
func (h *Hold) StopTimer() { h.expiry.Stop() }
