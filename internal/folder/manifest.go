package folder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/locksim/locksim/internal/bounded"
)

// ReportManifest serves a sweep's report and a matrix. Both have an index.html, so one replaces the other.
const ReportManifest = ".simrun-files"

// fingerprints is a manifest: the files written, by name.
type fingerprints map[string]string

// A page carries its own hash, in a last line: porcupine's differ from run to run, and the manifest must not.
const sealed = "sealed"

func seal(hash []byte) string { return fmt.Sprintf("<!-- sha256 %x -->\n", hash) }

const (
	maxManifest     = 16 << 20
	maxUnsealedPage = 256 << 20
)

// unsealedPage recognises the pages of earlier versions, whose manifests have no fingerprint for them.
var unsealedPage = regexp.MustCompile(`(?s)^<!doctype html>.*(<b>locksim</b> safety (report|matrix)|<title>Porcupine</title>).*</html>\s*$`)

// fingerprint returns what to write for a file, and its entry in the manifest.
func fingerprint(name string, data []byte) ([]byte, string) {
	hash := sha256.Sum256(data)
	if strings.HasSuffix(name, ".html") {
		return append(slices.Clip(data), seal(hash[:])...), sealed
	}
	return data, fmt.Sprintf("%x", hash)
}

// intact reports whether a file is listed, and as it was written. What a link leads to is never ours.
func (f fingerprints) intact(dir, name string) bool {
	want, listed := f[name]
	if !listed || !filepath.IsLocal(name) {
		return false
	}
	root, _ := filepath.EvalSymlinks(dir)
	if path, err := filepath.EvalSymlinks(join(dir, name)); err != nil || path != join(root, name) {
		return false
	}
	info, err := os.Stat(join(dir, name))
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(join(dir, name))
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	switch want {
	case "":
		page, err := bounded.Read(file, name, maxUnsealedPage)
		return err == nil && unsealedPage.Match(page)
	case sealed:
		_, err := io.CopyN(hash, file, info.Size()-int64(len(seal(hash.Sum(nil)))))
		last, lastErr := io.ReadAll(file)
		return err == nil && lastErr == nil && string(last) == seal(hash.Sum(nil))
	}
	_, err = io.Copy(hash, file)
	return err == nil && fmt.Sprintf("%x", hash.Sum(nil)) == want
}

func readManifest(dir, manifest string) (written fingerprints, err error) {
	switch info, err := os.Lstat(join(dir, manifest)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxManifest):
		return nil, inTheWay(dir, manifest)
	}
	data, err := os.ReadFile(join(dir, manifest))
	if err == nil && json.Unmarshal(data, &written) != nil {
		return nil, inTheWay(dir, manifest)
	}
	return written, err
}

// Listed returns the paths of the files that the next Replace may replace or remove.
func Listed(dir, manifest string) (paths []string) {
	written, _ := readManifest(dir, manifest) // Replace refuses a list that it cannot read
	for name := range written {
		paths = append(paths, join(dir, name))
	}
	return paths
}

func inTheWay(dir, name string) error {
	return fmt.Errorf("%s is in the way: simrun did not write it, or it has changed since; move it, or use another folder", join(dir, name))
}
