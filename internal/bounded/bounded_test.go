package bounded

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// stream hides a reader's length, as a pipe does.
type stream struct{ io.Reader }

func TestTheLimitIsExact(t *testing.T) {
	text := bytes.Repeat([]byte("0123456"), inMemory/3)
	path := filepath.Join(t.TempDir(), "input")
	for _, temporary := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		t.Setenv("TMPDIR", temporary)
		for _, limit := range []int64{1 << 20, inMemory, inMemory + 1<<20} {
			for _, want := range [][]byte{text[:limit], text[:limit+1]} {
				if err := os.WriteFile(path, want, 0o666); err != nil {
					t.Fatal(err)
				}
				for kind, read := range map[string]func() ([]byte, error){
					"file":   func() ([]byte, error) { return ReadFile(path, limit) },
					"bytes":  func() ([]byte, error) { return Read(bytes.NewReader(want), "it", limit) },
					"stream": func() ([]byte, error) { return Read(stream{bytes.NewReader(want)}, "it", limit) },
				} {
					got, err := read()
					if fits := int64(len(want)) <= limit; fits != (err == nil) || fits && !bytes.Equal(got, want) {
						t.Errorf("%s of %d bytes, limit %d: got %d bytes, %v", kind, len(want), limit, len(got), err)
					}
				}
			}
		}
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestALongStreamIsRefusedWithoutBeingHeld(t *testing.T) {
	const limit = 64 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(endless{}, "it", limit)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; err == nil || err.Error() != "it is over the limit of 64 MiB" || spent > limit/2 {
		t.Errorf("got %v after allocating %d MiB", err, spent>>20)
	}
}
