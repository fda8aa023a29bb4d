// Package thisbuild identifies the running program, for its reports.
package thisbuild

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

// Describe hashes the executable, because a version says nothing of a user's own lock or of uncommitted changes.
func Describe() (reports.Build, error) {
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
	file, err := os.Open(self)
	if err != nil {
		return build, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	build.ID = fmt.Sprintf("%.8x", hash.Sum(nil))
	return build, err
}
