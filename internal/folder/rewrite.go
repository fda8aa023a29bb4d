package folder

import (
	"errors"
	"os"
	"path/filepath"
)

// Rewrite is os.WriteFile, except that a failure, such as a full disk, leaves an existing file as it was.
func Rewrite(path string, data []byte) error {
	info, statErr := os.Stat(path)
	target, err := filepath.EvalSymlinks(path)
	if statErr != nil || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return os.WriteFile(path, data, 0o666) // there is nothing to lose
	}
	// A rename would replace even a file that is read-only.
	probe, err := os.OpenFile(target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_ = probe.Close() // nothing was written
	staged, err := os.CreateTemp(filepath.Dir(target), staging)
	if err != nil {
		return err
	}
	defer os.Remove(staged.Name())
	_, err = staged.Write(data)
	if err = errors.Join(err, staged.Chmod(info.Mode().Perm()), staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), target)
}
