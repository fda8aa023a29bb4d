package release

import (
	"path/filepath"
	"testing"
)

const apidiffPackage = "golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f"

func TestExportedAPI(t *testing.T) {
	t.Setenv("GOBIN", bin)
	run(t, bin, "go", "install", apidiffPackage)
	apidiff := filepath.Join(bin, "apidiff")
	export := func(t *testing.T, v version) string {
		api := filepath.Join(t.TempDir(), "api")
		v.compile(t, apidiff, "-m", "-w", api, module)
		return api
	}
	current := export(t, today)
	eachRelease(t, func(t *testing.T, release version) {
		// apidiff exits 0 whatever it finds.
		if found := run(t, bin, apidiff, "-m", "-incompatible", export(t, release), current); found != "" {
			t.Errorf("programs written against %s no longer compile:\n%s", release.name, found)
		}
	})
}
