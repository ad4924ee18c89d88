package proc

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Command is what to run: a program with its arguments, or a shell with a script.
type Command struct {
	argv []string
	// script is nil for a program.
	script *script
	// in and out name the temporary files that stand for stdin and stdout, or are empty.
	in, out string
	// placed says that the arguments show where a record goes.
	placed bool
}

// A file's placeholder takes an extension with it: many programs choose their format by that.
var (
	placeholder = regexp.MustCompile(`\{\}|\{(?:in|out)\}(?:\.[0-9A-Za-z]+)*`)
	fileName    = regexp.MustCompile(`\bSS_(?:IN|OUT)\b`)
	parameter   = regexp.MustCompile(`\$\{?[1-9@*]`)
)

// Program returns the command that runs argv.
func Program(argv []string) *Command {
	c := &Command{argv: argv}
	for _, arg := range argv {
		for _, found := range placeholder.FindAllString(arg, -1) {
			if rest, ok := strings.CutPrefix(found, "{in}"); ok && len(c.in) < len("in"+rest) {
				c.in = "in" + rest
			} else if rest, ok := strings.CutPrefix(found, "{out}"); ok && len(c.out) < len("out"+rest) {
				c.out = "out" + rest
			}
			c.placed = c.placed || found == "{}"
		}
	}
	return c
}

// Script returns the command that runs a script. shell is the argv that does so, and ends with the script.
func Script(shell []string) *Command {
	text := shell[len(shell)-1]
	c := &Command{argv: shell, script: parseScript(text), placed: parameter.MatchString(text)}
	names := fileName.FindAllString(text, -1)
	if slices.Contains(names, "SS_IN") {
		c.in = "in"
	}
	if slices.Contains(names, "SS_OUT") {
		c.out = "out"
	}
	return c
}

// ReadsFile reports whether the command takes its input from a temporary file.
func (c *Command) ReadsFile() bool { return c.in != "" }

// WritesFile reports whether it leaves its output in one.
func (c *Command) WritesFile() bool { return c.out != "" }

// Name is what messages call the command.
func (c *Command) Name() string {
	if c.script != nil {
		return c.script.name
	}
	return filepath.Base(c.argv[0])
}

var shellFlag = regexp.MustCompile(`^-[A-Za-z]*c[A-Za-z]*$`)

// CheckEach returns why the command cannot take a record as its argument, or nil.
func (c *Command) CheckEach() error {
	if c.script != nil {
		if !c.placed && c.script.hasBraces {
			return errors.New(`a script's text is never changed, so {} stays as it is; the record is "$1"`)
		}
		return nil
	}
	inShell := false
	for i, arg := range c.argv[:len(c.argv)-1] {
		inShell = inShell || slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh", "ash"}, filepath.Base(arg))
		if inShell && shellFlag.MatchString(arg) {
			if strings.Contains(c.argv[i+1], "{}") {
				return fmt.Errorf(`{} in %q would run each record as shell code; use ss-shell --each -c SCRIPT, where the record is "$1"`, c.argv[i+1])
			}
			break
		}
	}
	return nil
}

var foreignPlaceholder = regexp.MustCompile(`(^|[ /=])(\{([.#%]|//?|/\.)\})|^\{[1-9]\}$`)

// Doubt returns a warning about an argument that looks like a placeholder but will stay as it is, or nothing.
func (c *Command) Doubt(mode Mode) string {
	if c.script != nil {
		return ""
	}
	for _, arg := range c.argv {
		switch name := filepath.Base(arg); {
		case name == "xargs", name == "parallel", name == "find", name == "jq":
			return "" // what follows is theirs
		case mode != PerRecord && arg == "{}":
			return "{} stands for the record only under --each; here it stays as it is"
		case mode == PerRecord && foreignPlaceholder.MatchString(arg):
			return fmt.Sprintf(`%q stays as it is: only {} stands for the record; for a part of it, use --send, or -c with "${1%%.*}"`, arg)
		}
	}
	return ""
}

// takesArguments reports whether a record is an argument under --each, and not only in a file.
func (c *Command) takesArguments() bool { return c.in == "" || c.placed }

// arguments returns the argv of one run. words are its record under --each, and else nil; sep joins them.
func (c *Command) arguments(words []string, sep, in, out string) []string {
	if c.script != nil {
		if words == nil {
			return c.argv
		}
		return slices.Concat(c.argv, []string{filepath.Base(c.argv[0])}, words)
	}
	if !c.placed && c.in == "" && c.out == "" {
		return slices.Concat(c.argv, words)
	}
	// One pass, so that a record's own text is never searched for placeholders.
	fill := func(found string) string {
		switch {
		case strings.HasPrefix(found, "{in}"):
			return in
		case strings.HasPrefix(found, "{out}"):
			return out
		case words == nil:
			return found
		}
		return strings.Join(words, sep)
	}
	var argv []string
	for _, arg := range c.argv {
		if arg == "{}" && words != nil {
			argv = append(argv, words...)
		} else {
			argv = append(argv, placeholder.ReplaceAllStringFunc(arg, fill))
		}
	}
	if !c.placed {
		argv = append(argv, words...)
	}
	return argv
}

// blame returns the status to judge a run by, where the user gave no list: 0 is
// success. report is what a script said as it exited.
func (c *Command) blame(status int, report string) int {
	switch {
	case status != 0 && c.script != nil:
		return c.script.blame(status, report)
	case status == statusNoMatch && isGrep(unwrap(c.argv)):
		return 0
	}
	return status
}
