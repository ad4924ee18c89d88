package dryrun

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/command"
)

// run is one run of the command that does not happen.
type run struct {
	*command.Command
	// words, number and sep are as in Arguments. input is what {in} would hold.
	words      []string
	number     uint64
	sep, input string
	window     *frame.Window
}

// folder stands for the temporary folder in a word. No argument can hold this byte.
const folder = "\x00"

// line returns the run as one line for any POSIX shell, with no control character but the tab.
func (r run) line() string {
	in, out := folder+"/"+r.In, folder+"/"+r.Out
	argv := r.Arguments(r.words, r.number, r.sep, in, out)
	if _, script := r.Text(); script != "" {
		argv = slices.Concat([]string{filepath.Base(argv[0])}, argv[1:])
	}
	var q quoter
	words := r.variables(&q, in, out)
	if shellsOwn(argv) {
		words = append(words, "env")
	}
	for i, arg := range argv {
		word := q.quote(arg)
		if i == 0 && word == arg && strings.Contains(arg, "=") {
			word = "'" + arg + "'" // or it would set a variable
		}
		words = append(words, word)
	}
	line := strings.Join(words, " ")
	if r.WritesFile() {
		line += " >&2 && cat " + q.quote(out)
	}
	if r.ReadsFile() {
		line = "printf '" + printfFormat(r.input) + "' >" + q.quote(in) + " && " + line
	}
	if r.ReadsFile() || r.WritesFile() {
		line = `(ss_dir=$(mktemp -d) && trap 'rm -r "$ss_dir"' EXIT && ` + line + ")"
	}
	if q.usedNewline {
		line = `ss_nl=$(printf '\n.'); ss_nl=${ss_nl%.}; ` + line
	}
	return line
}

// variables returns an assignment for each variable of the run that the command's text mentions.
func (r run) variables(q *quoter, in, out string) (assignments []string) {
	set := func(name, value string, has bool) {
		if has && r.Mentions(name) {
			assignments = append(assignments, name+"="+q.quote(value))
		}
	}
	set("SS_SLOT", "1", true)
	set("SS_HOST", ":", true)
	set("SS_IN", in, r.ReadsFile())
	set("SS_OUT", out, r.WritesFile())
	if w := r.window; w != nil {
		set("SS_WINDOW_START", w.Start, true)
		set("SS_WINDOW_END", w.End, true)
		set("SS_WINDOW_KEY", strings.ReplaceAll(w.Key, folder, ""), w.Keyed)
		set("SS_WINDOW_PARTIAL", strconv.FormatBool(w.Partial), true)
	}
	return assignments
}

// builtins are the words that sh or bash would not look up as programs.
var builtins = strings.Fields(`. : [ alias bg bind break builtin caller case cd chdir command compgen complete compopt continue coproc
	declare dirs disown do done echo elif else enable esac eval exec exit export fc fg fi for function getopts hash help history if in jobs
	kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source suspend test then time
	times trap type typeset ulimit umask unalias unset until wait while`)

// shellsOwn reports whether a shell would do something else with argv than the program of that name does.
func shellsOwn(argv []string) bool {
	if argv[0] == "echo" {
		return slices.ContainsFunc(argv[1:], func(arg string) bool { return strings.HasPrefix(arg, "-") || strings.Contains(arg, `\`) })
	}
	return slices.Contains(builtins, argv[0])
}

// quoter quotes the words of one line.
type quoter struct {
	// usedNewline says that the line must first put a newline in a variable. A command's output cannot end in one.
	usedNewline bool
}

var plainWord = regexp.MustCompile(`^[\w+,./:=@-][\w%+,./:=@-]*$`)

func (q *quoter) quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if word == "" {
		return "''"
	}
	var text strings.Builder
	for word != "" {
		n := 1
		switch {
		case word[0] == folder[0]:
			text.WriteString(`"$ss_dir"`)
		case word[0] == '\n':
			q.usedNewline = true
			text.WriteString(`"$ss_nl"`)
		case word[0] == '\'':
			text.WriteString(`\'`)
		case isShown(firstRune(word)):
			n = span(word, func(r rune) bool { return isShown(r) && r != '\'' })
			text.WriteString("'" + word[:n] + "'")
		default:
			n = span(word, func(r rune) bool { return !isShown(r) && r != '\n' && r != 0 })
			text.WriteString(`"$(printf '` + printfFormat(word[:n]) + `')"`)
		}
		word = word[n:]
	}
	return text.String()
}

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

// isShown reports whether a terminal shows r as it is. RuneError stands for a byte that is not UTF-8.
func isShown(r rune) bool { return r == '\t' || unicode.IsPrint(r) && r != utf8.RuneError }

// span returns the length of the start of text in which every rune fits.
func span(text string, fits func(rune) bool) int {
	if n := strings.IndexFunc(text, func(r rune) bool { return !fits(r) }); n >= 0 {
		return n
	}
	return len(text)
}

// printfFormat returns what makes printf(1) print text, when it stands between single quotes.
func printfFormat(text string) string {
	var format strings.Builder
	for i, c := range []byte(text) {
		switch {
		case c == '\n':
			format.WriteString(`\n`)
		case c < ' ', c > '~', c == '\\', c == '\'', c == '%', c == '-' && i == 0:
			fmt.Fprintf(&format, `\%03o`, c)
		default:
			format.WriteByte(c)
		}
	}
	return format.String()
}
