package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// unwrap returns the command that words such as env, nice or NAME=VALUE lead to.
func unwrap(words []string) []string {
	for len(words) > 0 && (strings.Contains(words[0], "=") ||
		slices.Contains([]string{"env", "command", "exec", "nice", "time"}, filepath.Base(words[0]))) {
		words = words[1:]
	}
	return words
}

// hasOwnBraces reports whether a word names a program that gives braces a meaning of its own.
func hasOwnBraces(word string) bool {
	return slices.Contains([]string{"xargs", "parallel", "find", "jq"}, filepath.Base(word))
}

func isGrep(words []string) bool {
	if len(words) == 0 {
		return false
	}
	name := filepath.Base(words[0])
	return strings.HasSuffix(name, "grep") || name == "rg"
}
