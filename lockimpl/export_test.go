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
