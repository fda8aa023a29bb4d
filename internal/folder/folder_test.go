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
	must(t, os.WriteFile(filepath.Join(dir, "z"), nil, 0o666))
	before := contents(t, dir)
	if Replace(dir, ".list", map[string][]byte{"a": []byte("2"), "b": []byte("2"), "z/z": []byte("2")}) == nil {
		t.Error("a folder replaced a file")
	}
	if got := contents(t, dir); !maps.Equal(got, before) {
		t.Errorf("got %v, want %v", got, before)
	}
}

func TestManifestCannotReachOutside(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "report")
	must(t, os.Mkdir(dir, 0o777))
	must(t, os.WriteFile(filepath.Join(root, "page.html"), []byte(releasedPage), 0o666))
	must(t, os.WriteFile(filepath.Join(dir, ".list"), []byte(`{"../page.html": ""}`), 0o666))
	must(t, Replace(dir, ".list", map[string][]byte{"a": nil}))
	_, err := os.Stat(filepath.Join(root, "page.html"))
	must(t, err)
}

const releasedPage = "<!doctype html>\n<span><b>locksim</b> safety report</span></html>\n"

func TestReplaceReplacesOnlyWhatItWrote(t *testing.T) {
	for _, name := range []string{"index.html", "summary.json"} {
		for how, spoil := range map[string]func(dir, path string) error{
			"edited":         func(_, path string) error { return os.WriteFile(path, []byte("mine"), 0o666) },
			"extended":       func(dir, path string) error { return os.WriteFile(path, []byte("mine"+contents(t, dir)[name]), 0o666) },
			"unlisted":       func(dir, _ string) error { return os.Remove(filepath.Join(dir, ".list")) },
			"a foreign list": func(dir, _ string) error { return os.WriteFile(filepath.Join(dir, ".list"), []byte("mine"), 0o666) },
			"a link": func(_, path string) error {
				must(t, os.Rename(path, path+".mine"))
				return os.Symlink(path+".mine", path)
			},
		} {
			dir := t.TempDir()
			must(t, Replace(dir, ".list", map[string][]byte{name: []byte("0")}))
			must(t, Replace(dir, ".list", map[string][]byte{name: []byte("1")}))
			must(t, spoil(dir, filepath.Join(dir, name)))
			before := contents(t, dir)
			if err := Replace(dir, ".list", map[string][]byte{name: []byte("2"), "new": nil}); err == nil || !maps.Equal(before, contents(t, dir)) {
				t.Errorf("%s, %s: got %v and %v", name, how, err, contents(t, dir))
			}
		}
	}
}

func TestAPageWithoutAFingerprintIsKnownByItsLook(t *testing.T) {
	for page, ours := range map[string]bool{releasedPage: true, "<!doctype html>\nmy site</html>\n": false} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, ".list"), []byte(`{"index.html": ""}`), 0o666))
		must(t, os.WriteFile(filepath.Join(dir, "index.html"), []byte(page), 0o666))
		if err := Replace(dir, ".list", map[string][]byte{"index.html": nil}); (err == nil) != ours {
			t.Errorf("%q: %v", page, err)
		}
	}
}

func TestRewriteKeepsLinkAndMode(t *testing.T) {
	dir := t.TempDir()
	page, link := filepath.Join(dir, "page"), filepath.Join(dir, "link")
	must(t, os.WriteFile(page, []byte("old"), 0o666))
	must(t, os.Chmod(page, 0o640))
	must(t, os.Symlink(page, link))
	must(t, Rewrite(link, []byte("new")))
	info, err := os.Stat(page)
	must(t, err)
	if got := contents(t, dir); !maps.Equal(got, map[string]string{"page": "new", "link": "new"}) || info.Mode().Perm() != 0o640 {
		t.Errorf("got %v, mode %v", got, info.Mode())
	}
}
