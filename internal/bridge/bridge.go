// Package bridge lets the project's own commands reach a part of package sim that users cannot.
package bridge

// RealProcess is a func(s sim.Scenario, index int, rdb redis.UniversalClient) *sim.Process, which package sim
// sets. The process stands outside any simulation, so that a lock adapter can be opened on a real client.
var RealProcess any
