package shell

import (
	"os"
	"os/exec"
	"testing"

	"github.com/locksim/locksim/internal/story"
)

func TestShellGetsTheWordsBack(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil && os.Getenv("LOCKSIM_NO_SKIP") == "" {
		t.Skip("there is no sh")
	}
	for _, word := range []string{"plain-1/2", "", "two words", "it's", "$HOME `echo x` *", "-%s\\n\t'", "</script><b>x|y\n\x1b[31mz", "caf\u00e9\u202e"} {
		command := Join("printf", "%s", word)
		got, err := exec.Command("sh", "-c", command).Output()
		if err != nil || string(got) != word || story.Plain(command) != command {
			t.Errorf("%q printed %q, %v; want %q", command, got, err, word)
		}
	}
}
