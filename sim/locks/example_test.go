package locks_test

import (
	"fmt"

	"github.com/locksim/locksim/sim/locks"
)

// Only a lock that issues tokens can be fenced.
func ExampleAll() {
	for _, lock := range locks.All() {
		if lock.Tokens {
			fmt.Println(lock.Name)
		}
	}
	// Output:
	// lockimpl
	// lockimpl-fair
	// lockimpl-rw
	// lockimpl-semaphore
	// lockimpl-multi
	// lockimpl-election
	// zookeeper
}
