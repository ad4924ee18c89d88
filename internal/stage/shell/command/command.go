// Package command describes what ss-shell runs: a program with placeholders in its arguments, or a script. It builds the
// arguments of a run and says which exit statuses mean success, but it starts nothing.
package command

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Command is what to run: a program with its arguments, or a shell with a script.
type Command struct {
	argv []string
	// script is nil for a program.
	script *script
	// In and Out name the temporary files that stand for stdin and stdout, or are empty.
	In, Out string
	// placesRecord says that the arguments show where the record goes. Numbered says that they hold {#}.
	placesRecord, Numbered bool
}

// The placeholder of a file includes any extension, since many programs choose their format by the file's name.
var (
	placeholder = regexp.MustCompile(replacementString.String() + `|\{(?:in|out)\}(?:\.[0-9A-Za-z]+)*`)
	fileName    = regexp.MustCompile(`\bSS_(?:IN|OUT)\b`)
	parameter   = regexp.MustCompile(`\$\{?[1-9@*]`)
)

// Program returns the command that runs argv.
func Program(argv []string) *Command {
	c := &Command{argv: argv}
	for _, arg := range argv {
		for _, found := range placeholder.FindAllString(arg, -1) {
			if rest, ok := strings.CutPrefix(found, "{in}"); ok && len(c.In) < len("in"+rest) {
				c.In = "in" + rest
			} else if rest, ok := strings.CutPrefix(found, "{out}"); ok && len(c.Out) < len("out"+rest) {
				c.Out = "out" + rest
			}
			c.placesRecord = c.placesRecord || recordString.MatchString(found)
			c.Numbered = c.Numbered || found == numberString
		}
	}
	return c
}

// Script returns the command that runs a script. shell is the argv that does so, and ends with the script.
func Script(shell []string) *Command {
	text := shell[len(shell)-1]
	c := &Command{argv: shell, script: parseScript(text), placesRecord: parameter.MatchString(text)}
	names := fileName.FindAllString(text, -1)
	if slices.Contains(names, "SS_IN") {
		c.In = "in"
	}
	if slices.Contains(names, "SS_OUT") {
		c.Out = "out"
	}
	return c
}

// ReadsFile reports whether the command takes its input from a temporary file.
func (c *Command) ReadsFile() bool { return c.In != "" }

// WritesFile reports whether the command leaves its output in a temporary file.
func (c *Command) WritesFile() bool { return c.Out != "" }

// Name is what messages call the command.
func (c *Command) Name() string {
	if c.script != nil {
		return c.script.name
	}
	return filepath.Base(c.argv[0])
}

// Program returns the word that names the program, or the script's shell.
func (c *Command) Program() string { return c.argv[0] }

// Needs returns some of the commands that a script cannot do without.
func (c *Command) Needs() []string {
	if c.script == nil {
		return nil
	}
	return c.script.needs
}

// Text returns what the user gave: the arguments of a program, or else a script.
func (c *Command) Text() (argv []string, script string) {
	if c.script == nil {
		return c.argv, ""
	}
	return nil, c.argv[len(c.argv)-1]
}

// RecordNamesProgram reports whether the program's name has a replacement string, and so differs for each record.
func (c *Command) RecordNamesProgram() bool { return replacementString.MatchString(c.argv[0]) }

// Mentions reports whether text occurs in the arguments or the script.
func (c *Command) Mentions(text string) bool {
	return strings.Contains(strings.Join(c.argv, " "), text)
}

var (
	shellFlag = regexp.MustCompile(`^-[A-Za-z]*c[A-Za-z]*$`)
	// quotedLine finds a whole command line in the place of a program's name, where GNU parallel would accept it.
	quotedLine = regexp.MustCompile(`^\S+\s(.*[\s<>'"])?` + recordStrings)
)

// CheckEach returns why the command cannot take a record as its argument, or nil.
func (c *Command) CheckEach() error {
	if c.script != nil {
		for _, found := range c.script.replacements {
			// A script that uses "$1" may well mean a bare {} literally.
			if found != "{}" || !c.placesRecord {
				return fmt.Errorf(`a script's text is never changed, so %q stays as it is; the record is "$1", as in "${1%%.*}", or use -- COMMAND`, found)
			}
		}
		return nil
	}
	if quotedLine.MatchString(c.argv[0]) {
		return fmt.Errorf(`%q is a line of shell, not a program; give it to -c, with "$1" for the record, as in "${1%%.*}"`, c.argv[0])
	}
	inShell := false
	for i, arg := range c.argv[:len(c.argv)-1] {
		inShell = inShell || slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh", "ash"}, filepath.Base(arg))
		if inShell && shellFlag.MatchString(arg) {
			if found := recordString.FindString(c.argv[i+1]); found != "" {
				return fmt.Errorf(`%s in %q would run each record as shell code; use ss-shell --each -c SCRIPT, where the record is "$1"`, found, c.argv[i+1])
			}
			break
		}
	}
	return nil
}

// GNU parallel replaces these too, and ss-shell does not.
var (
	slotString   = regexp.MustCompile(`(^|[ /=])\{%\}`)
	columnString = regexp.MustCompile(`^\{[1-9][./]*\}`)
)

// Doubt returns a warning about a command that will run, though hardly as the user means it to, or nothing.
func (c *Command) Doubt(each bool) string {
	if c.script != nil {
		// A longer script may have other ways to the record, and a file that it sources shares its arguments.
		if each && len(c.Needs()) > 0 && !c.Mentions("$") && c.Name() != "." && c.Name() != "source" {
			return `the script does not use the record, which is never added to it; write "$1" where it belongs`
		}
		return ""
	}
	for _, arg := range c.argv {
		switch {
		case hasOwnBraces(arg):
			return "" // the arguments that follow belong to that program
		case arg == ":::" || arg == "::::":
			return arg + ` stays as it is; the records come from ss-source, as in: printf '%s\n' A B | ss-source | ss-shell --each`
		case !each && arg != "" && replacementString.FindString(arg) == arg:
			return arg + " is replaced only under --each; here it stays as it is"
		case each && slotString.MatchString(arg):
			return fmt.Sprintf(`%q stays as it is; in -c SCRIPT, the number of the job is $SS_SLOT`, arg)
		case each && columnString.MatchString(arg):
			return fmt.Sprintf(`%q stays as it is; in -c SCRIPT, the fields of --send F1,F2 are "$1" and "$2"`, arg)
		}
	}
	return ""
}

// TakesArguments reports whether a record is an argument under --each, and not only in a file.
func (c *Command) TakesArguments() bool { return c.In == "" || c.placesRecord }

// Arguments returns the argv of one run, where in and out are the paths of its temporary files. Under --each, words are
// the record, sep joins them within one argument, and number stands for {#}. Otherwise they are nil and 0.
func (c *Command) Arguments(words []string, number uint64, sep, in, out string) []string {
	if c.script != nil {
		if words == nil {
			return c.argv
		}
		return slices.Concat(c.argv, []string{filepath.Base(c.argv[0])}, words)
	}
	if !c.placesRecord && !c.Numbered && c.In == "" && c.Out == "" {
		return slices.Concat(c.argv, words)
	}
	values := func(found string) []string {
		switch {
		case strings.HasPrefix(found, "{in}"):
			return []string{in}
		case strings.HasPrefix(found, "{out}"):
			return []string{out}
		case found == numberString && number > 0:
			return []string{strconv.FormatUint(number, 10)}
		case found == numberString || words == nil:
			return []string{found}
		}
		replaced := make([]string, len(words))
		for i, word := range words {
			replaced[i] = replace(found, word)
		}
		return replaced
	}
	var argv []string
	for _, arg := range c.argv {
		if arg != "" && placeholder.FindString(arg) == arg {
			argv = append(argv, values(arg)...)
			continue
		}
		// All are replaced in one pass, so that a record's own text is never searched for placeholders.
		argv = append(argv, placeholder.ReplaceAllStringFunc(arg, func(found string) string { return strings.Join(values(found), sep) }))
	}
	if !c.placesRecord && !c.Numbered {
		argv = append(argv, words...)
	}
	return argv
}

// Judge returns the status that a run counts as having, if the user gave no --ok; 0 is success. report is what the
// Reporter wrote as a script exited.
func (c *Command) Judge(status int, report string) int {
	switch {
	case status != 0 && c.script != nil:
		return c.script.judge(status, report)
	case status == StatusNoMatch && isGrep(unwrap(c.argv)):
		return 0
	}
	return status
}

// Under --each, replacement strings stand for the record, a part of it, or its number, as in GNU parallel.
const (
	recordStrings = `\{(?:\.|/|//|/\.)?\}`
	numberString  = "{#}"
)

var (
	recordString      = regexp.MustCompile(recordStrings)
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

// The functions below leave a name as it is written, whereas filepath.Base and filepath.Dir would clean it.

func baseName(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

func lessExtension(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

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
