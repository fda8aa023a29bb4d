// Package realhook lets simrun confirm run a lock's adapter on real servers, without sim exporting a way to do that.
package realhook

import "github.com/redis/go-redis/v9"

// OpenLock opens the Lock of a resolved sim.Scenario outside any simulation, as process number index, and returns
// the sim.Locker. This package lies below sim, which sets it, so it cannot name those types.
//
// Process.Redis gives rdb, and any other client gets the Addrs, MasterName and Dialer of servers.
// What the adapter gives to Process.OnExit is never called.
var OpenLock func(scenario any, rdb redis.UniversalClient, servers redis.UniversalOptions, index int) (locker any)
