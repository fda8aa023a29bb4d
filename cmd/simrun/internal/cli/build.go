package cli

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/redis/go-redis/v9"

	"github.com/locksim/locksim/internal/seededruntime"
	"github.com/locksim/locksim/reports"
)

const module = "github.com/locksim/locksim"

// thisBuild hashes the executable, because a version says nothing of a user's own lock or of uncommitted changes.
func thisBuild() (reports.Build, error) {
	build := reports.Build{Version: "(devel)", Go: runtime.Version(), GoRedis: redis.Version()}
	if seededruntime.Active() {
		build.Go += " seeded"
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				build.Version = m.Version
			}
		}
	}
	self, err := os.Executable()
	if err != nil {
		return build, err
	}
	build.ID, err = readFile(self, fileKind{}, func(r io.Reader) (string, error) {
		hash := sha256.New()
		_, err := io.Copy(hash, r)
		return fmt.Sprintf("%.8x", hash.Sum(nil)), err
	})
	return build, err
}
