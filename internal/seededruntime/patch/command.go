package patch

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Command returns the go command with these arguments, set to build with the seeded runtime.
// The overlay goes in GOFLAGS, which reaches every subcommand that builds, and takes in any overlay of the user's own.
func Command(args ...string) (*exec.Cmd, error) {
	dir := flagValue(args[:min(len(args), 3)], "C")
	env, err := readGoEnv(dir)
	if err != nil {
		return nil, err
	}
	r, err := install(env)
	if err != nil {
		return nil, err
	}
	own := flagValue(args, "overlay")
	if inherited := overlayFlag.FindAllStringSubmatch(env.GOFLAGS, -1); own == "" && inherited != nil {
		own = strings.Join(inherited[len(inherited)-1][1:], "")
	}
	if own != "" {
		if r.Overlay, err = r.joinedWith(dir, own); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(r.Go, withValue(args, "overlay", r.Overlay)...)
	flags := strings.TrimSpace(overlayFlag.ReplaceAllString(env.GOFLAGS, "") + " " + quoted("-overlay="+r.Overlay))
	cmd.Env = append(os.Environ(), "GOFLAGS="+flags)
	if r.Root != "" {
		cmd.Env = append(cmd.Env, "GOROOT="+r.Root, "PATH="+filepath.Join(r.Root, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	return cmd, nil
}

var overlayFlag = regexp.MustCompile(`"--?overlay=([^"]*)"|'--?overlay=([^']*)'|--?overlay=(\S*)`)

// quoted keeps a word of GOFLAGS in one piece.
func quoted(word string) string {
	if strings.ContainsAny(word, " \t'") {
		return `"` + word + `"`
	}
	return word
}

// findFlag returns the place in args of a flag's value, and the text before the value there.
func findFlag(args []string, name string) (place int, prefix string) {
	for i, arg := range args {
		flag, _, joined := strings.Cut(arg, "=")
		switch {
		case arg == "-args" || arg == "--":
			return -1, ""
		case flag != "-"+name && flag != "--"+name:
		case joined:
			return i, flag + "="
		case i+1 < len(args):
			return i + 1, ""
		}
	}
	return -1, ""
}

func flagValue(args []string, name string) string {
	if i, prefix := findFlag(args, name); i >= 0 {
		return args[i][len(prefix):]
	}
	return ""
}

func withValue(args []string, name, value string) []string {
	args = slices.Clone(args)
	if i, prefix := findFlag(args, name); i >= 0 {
		args[i] = prefix + value
	}
	return args
}

// joinedWith returns an overlay that has both the runtime's files and those of the user's overlay.
func (r installed) joinedWith(dir, own string) (string, error) {
	if !filepath.IsAbs(own) {
		own = filepath.Join(dir, own)
	}
	var theirs overlayFile
	text, err := os.ReadFile(own)
	if err == nil {
		err = json.Unmarshal(text, &theirs)
	}
	if err != nil {
		return "", fmt.Errorf("the overlay %s: %w", own, err)
	}
	joined := maps.Clone(r.Replace)
	for file, replacement := range theirs.Replace {
		if ours, taken := joined[file]; taken && ours != replacement {
			return "", fmt.Errorf("the overlay %s replaces %s, which the seeded runtime must too", own, file)
		}
		joined[file] = replacement
	}
	return keepOverlay(joined)
}
