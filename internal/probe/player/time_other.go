//go:build !unix

package main

import "time"

var started = time.Now()

// processorTime is the time that has passed, which is no less on one core.
func processorTime() time.Duration { return time.Since(started) }
