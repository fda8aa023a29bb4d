package folder

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == ".list" {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplaceRemovesOnlyWhatItWrote(t *testing.T) {
	dir := t.TempDir()
	must(t, Replace(dir, ".list", map[string][]byte{"a": []byte("1"), "cases/old": []byte("1"), "cases/edited": []byte("1")}))
	must(t, os.WriteFile(filepath.Join(dir, "cases", "theirs"), []byte("mine"), 0o666))
	must(t, os.WriteFile(filepath.Join(dir, "cases", "edited"), []byte("mine"), 0o666))
	must(t, Replace(dir, ".list", map[string][]byte{"a": []byte("2")}))
	want := map[string]string{"a": "2", "cases/theirs": "mine", "cases/edited": "mine"}
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFailedReplaceLeavesThePreviousFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, Replace(dir, ".list", map[string][]byte{"a": []byte("1"), "old": []byte("1")}))
	must(t, os.Mkdir(filepath.Join(dir, "z"), 0o777))
	before := contents(t, dir)
	if Replace(dir, ".list", map[string][]byte{"a": []byte("2"), "b": []byte("2"), "z": []byte("2")}) == nil {
		t.Error("a file replaced a folder")
	}
	if got := contents(t, dir); !maps.Equal(got, before) {
		t.Errorf("got %v, want %v", got, before)
	}
}

func TestManifestCannotReachOutside(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "report")
	must(t, os.Mkdir(dir, 0o777))
	must(t, os.WriteFile(filepath.Join(root, "page.html"), nil, 0o666))
	must(t, os.WriteFile(filepath.Join(dir, ".list"), []byte(`{"../page.html": ""}`), 0o666))
	must(t, Replace(dir, ".list", map[string][]byte{"a": nil}))
	_, err := os.Stat(filepath.Join(root, "page.html"))
	must(t, err)
}
