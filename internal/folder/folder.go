// Package folder replaces a set of files in a folder that may also hold other people's.
package folder

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const staging = ".simrun-staging-"

// Check makes dir, and says why Replace could not write these names there, if it could not.
func Check(dir, manifest string, names []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	written, err := readManifest(dir, manifest)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, err := os.Lstat(join(dir, name)); err == nil && !written.intact(dir, name) {
			return inTheWay(dir, name)
		}
	}
	probe, err := os.MkdirTemp(dir, staging)
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

// Replace writes files, named by slash paths, into dir: all of them or, if it fails, none. It lists them in
// the file named manifest. It replaces or removes only those that the last call listed there, unless they were edited since.
func Replace(dir, manifest string, files map[string][]byte) error {
	if err := Check(dir, manifest, slices.Sorted(maps.Keys(files))); err != nil {
		return err
	}
	stage, err := os.MkdirTemp(dir, staging)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)

	files, listed := maps.Clone(files), fingerprints{}
	for name, data := range files {
		files[name], listed[name] = fingerprint(name, data)
	}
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
		restore, err := install(filepath.Join(stage, strconv.Itoa(i)), join(dir, name))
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
func stale(dir, manifest string, wanted fingerprints) (paths []string) {
	written, _ := readManifest(dir, manifest) // without a readable list, nothing is known to be ours
	for name := range written {
		if _, keep := wanted[name]; !keep && written.intact(dir, name) {
			paths = append(paths, join(dir, name))
		}
	}
	return paths
}

func join(dir, name string) string { return filepath.Join(dir, filepath.FromSlash(name)) }
