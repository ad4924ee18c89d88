package shell

import (
	"regexp"
	"strings"
)

// Under --each, replacement strings stand for the record, a part of it, or its number, as in GNU parallel.
const (
	recordStrings = `\{(?:\.|/|//|/\.)?\}`
	numberString  = "{#}"
)

var (
	recordString = regexp.MustCompile(recordStrings)
	// replacementString finds any of them.
	replacementString = regexp.MustCompile(recordStrings + "|" + regexp.QuoteMeta(numberString))
)

// replace returns what one of the recordStrings stands for.
func replace(found, word string) string {
	switch found {
	case "{.}":
		return lessExtension(word)
	case "{/}":
		return baseName(word)
	case "{/.}":
		return lessExtension(baseName(word))
	case "{//}":
		return folder(word)
	}
	return word
}

// These take a name as it is written, where package path would clean it.

func baseName(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

func lessExtension(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot > strings.LastIndexByte(name, '/') {
		return name[:dot]
	}
	return name
}

// folder returns what dirname(1) prints.
func folder(name string) string {
	trimmed := strings.TrimRight(name, "/")
	if dir := strings.TrimRight(strings.TrimSuffix(trimmed, baseName(trimmed)), "/"); dir != "" {
		return dir
	}
	if strings.HasPrefix(name, "/") {
		return "/"
	}
	return "."
}
