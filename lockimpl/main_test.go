package lockimpl_test

import (
	"flag"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
)

func TestMain(m *testing.M) {
	logging.Disable()
	if addr := os.Getenv(pausedHolderEnv); addr != "" {
		runPausedHolder(addr)
		return
	}
	_ = flag.Set("test.parallel", "8") // the parallel tests mostly wait for servers; the command line still wins
	os.Exit(m.Run())
}
