// Command drawn prints scenarios drawn from every valid combination of simrun's flags, one a line,
// for sweeps that must not vary only one flag at a time.
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/locksim/locksim/cmd/simrun/internal/catalog"
)

func main() {
	first := flag.Int("first", 1, "the number of the first scenario")
	count := flag.Int("count", 300, "how many scenarios")
	seeds := flag.Int("seeds", 100, "seeds for each; no two scenarios share one")
	flag.Parse()
	known, err := catalog.New(nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	for number := *first; number < *first+*count; number++ {
		flags := known.Flags(draw(known, number).Settings())
		fmt.Println(strings.Join(flags, " "), "-start", number**seeds, "-seeds", *seeds)
	}
}
