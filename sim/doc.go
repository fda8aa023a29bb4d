// Package sim runs a lock, and the code around it, under faults on a simulated clock.
//
// A [Scenario] joins a [Workload], which is the code under test with its fakes and its invariant, to a [Lock].
// A workload that calls a lock of its own needs no Lock. One seed decides a whole run.
//
// In a test, call [Scenario.Sweep], [Scenario.Rapid] or [Scenario.Script], which fail the test and
// say why. [Scenario.Play] makes one run and leaves the verdicts to its caller.
package sim
