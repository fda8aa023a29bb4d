// Simrun runs a lock under faults on a simulated clock, judges what happened and writes a safety report.
// Run "simrun -h" for examples.
package main

import "github.com/locksim/locksim/cmd/simrun/app"

func main() { app.Main(app.Extras{}) }
