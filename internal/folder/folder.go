// Package folder replaces a set of files in a folder that may also hold other people's.
package folder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Replace writes files, named by slash paths, into dir: all of them or, if it fails, none. It lists them in
// the file named manifest, and removes those that the last call listed there, unless they were edited since.
func Replace(dir, manifest string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	stage, err := os.MkdirTemp(dir, ".simrun-staging-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)

	listed := map[string]string{}
	for name, data := range files {
		listed[name] = fingerprint(name, data)
	}
	files = maps.Clone(files)
	if files[manifest], err = json.MarshalIndent(listed, "", "  "); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(files))
	for i, name := range names {
		if err := os.WriteFile(filepath.Join(stage, strconv.Itoa(i)), files[name], 0o666); err != nil {
			return err
		}
	}

	old := stale(dir, manifest, listed)
	var undo []func() error
	for i, name := range names {
		restore, err := install(filepath.Join(stage, strconv.Itoa(i)), filepath.Join(dir, filepath.FromSlash(name)))
		if err != nil {
			for _, restore := range undo {
				err = errors.Join(err, restore())
			}
			return err
		}
		undo = append(undo, restore)
	}
	for _, path := range old {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// install moves staged to target in one step, and returns a way back.
func install(staged, target string) (undo func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return nil, err
	}
	switch previous, err := os.ReadFile(target); {
	case errors.Is(err, fs.ErrNotExist):
		undo = func() error { return os.Remove(target) }
	case err != nil:
		return nil, err
	default:
		backup := staged + ".old"
		if err := os.WriteFile(backup, previous, 0o666); err != nil {
			return nil, err
		}
		undo = func() error { return os.Rename(backup, target) }
	}
	return undo, os.Rename(staged, target)
}

// stale returns the paths that the manifest lists, that are as they were written, and that are not wanted now.
func stale(dir, manifest string, wanted map[string]string) []string {
	var listed map[string]string
	if data, err := os.ReadFile(filepath.Join(dir, manifest)); err != nil || json.Unmarshal(data, &listed) != nil {
		return nil // without a readable list, nothing is known to be ours
	}
	var paths []string
	for name, written := range listed {
		if _, keep := wanted[name]; keep || !filepath.IsLocal(name) {
			continue
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		if data, err := os.ReadFile(path); err == nil && fingerprint(name, data) == written {
			paths = append(paths, path)
		}
	}
	return paths
}

// fingerprint leaves pages out: porcupine's differ from run to run, and the manifest must not.
func fingerprint(name string, data []byte) string {
	if strings.HasSuffix(name, ".html") {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
