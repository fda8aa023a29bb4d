package textual

import (
	"fmt"
	"slices"
	"strings"
)

// Fold returns a keyword as the project spells it, however the user typed it.
func Fold[S ~string](word S) S { return S(strings.ToLower(strings.TrimSpace(string(word)))) }

// List joins words with commas.
func List[S ~string](words []S) string {
	plain := make([]string, len(words))
	for i, w := range words {
		plain[i] = string(w)
	}
	return strings.Join(plain, ", ")
}

// OneOf returns an error that lists the allowed values, unless value is one of them.
func OneOf[S ~string](what string, value S, allowed []S) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of: %s", what, value, List(allowed))
}
