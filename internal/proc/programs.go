package proc

import (
	"path/filepath"
	"regexp"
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

func isGrep(words []string) bool {
	if len(words) == 0 {
		return false
	}
	name := filepath.Base(words[0])
	return strings.HasSuffix(name, "grep") || name == "rg"
}

var awkEnd = regexp.MustCompile(`\bEND\s*\{`)

// grepCount finds the options that make a grep count, or stop at a count.
var grepCount = regexp.MustCompile(`^(-[EFPiovwx]*[cm]|--count|--max-count)`)

func gatherer(words []string) string {
	if len(words) == 0 {
		return ""
	}
	if isGrep(words) && slices.ContainsFunc(words, grepCount.MatchString) {
		return filepath.Base(words[0])
	}
	switch name := filepath.Base(words[0]); name {
	case "sort", "uniq", "wc", "head", "tail", "tac", "shuf", "nl", "tsort", "datamash", "cksum", "md5sum", "sha1sum", "sha256sum":
		return name
	case "awk", "gawk", "mawk", "nawk":
		if slices.ContainsFunc(words, awkEnd.MatchString) {
			return name
		}
	case "jq":
		if slices.Contains(words, "-s") || slices.Contains(words, "--slurp") {
			return name
		}
	}
	return ""
}
