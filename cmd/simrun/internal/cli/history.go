package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/locksim/locksim/internal/folder"
	"github.com/locksim/locksim/model"
)

// checkHistoryTarget refuses a -history that would replace anything but an earlier -history.
func checkHistoryTarget(path, replayed string) error {
	switch info, err := os.Stat(path); {
	case err != nil, !info.Mode().IsRegular(), info.Size() == 0: // there is nothing to lose
		return nil
	case isInput(path, replayed):
		return fmt.Errorf("-history %s would replace the case that is replayed; give another file", path)
	case !isOurHistory(path):
		return fmt.Errorf("-history %s would replace a file that is not a history as simrun wrote it; move it, or give another file", path)
	}
	return nil
}

// isOurHistory reports whether the file is, byte for byte, what simrun writes for the history in it.
func isOurHistory(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := peek(file)
	if kind, known := guessKind(head); !known || kind != historyFile {
		return false // without reading it all
	}
	stored, ours := sha256.New(), sha256.New()
	h, err := model.ReadHistory(file)
	if err != nil || h.WriteJSONL(ours) != nil {
		return false
	}
	_, err = io.Copy(stored, io.NewSectionReader(file, 0, math.MaxInt64))
	return err == nil && bytes.Equal(stored.Sum(nil), ours.Sum(nil))
}

// writeHistory leaves messages out, so that the file is the same whether or not the run was traced.
func writeHistory(path string, h model.History) error {
	if path == "" {
		return nil
	}
	h.Events = slices.DeleteFunc(slices.Clone(h.Events), func(e model.Event) bool { return e.Kind == model.Message })
	var lines bytes.Buffer
	if err := h.WriteJSONL(&lines); err != nil {
		return err
	}
	return folder.Rewrite(path, lines.Bytes())
}
