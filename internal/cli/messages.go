package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) }

// erases reports whether f is a terminal that can erase what it has shown.
func erases(f *os.File) bool { return IsTerminal(f) && os.Getenv("TERM") != "dumb" }

// ShowsColor reports whether f is a terminal on which colours work and are welcome.
func ShowsColor(f *os.File) bool { return erases(f) && os.Getenv("NO_COLOR") == "" }

// ShowsProgress reports whether a progress line on stderr would work and be welcome.
func (t *Tool) ShowsProgress() bool { return !t.Quiet() && erases(os.Stderr) }

// stderrID tells this stderr from all others. It includes the session, since a later login may get the same terminal.
func stderrID(host string) string {
	var stat unix.Stat_t
	if unix.Fstat(unix.Stderr, &stat) != nil {
		return ""
	}
	session, _ := unix.Getsid(0)
	return fmt.Sprintln(host, session, stat.Dev, stat.Ino)
}

// Printable replaces each character that a terminal might obey with an escape that shows it.
func Printable(text string) string {
	var b strings.Builder
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			fmt.Fprintf(&b, `\x%02x`, text[i])
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// logger writes one-line messages to stderr. Each is one Write, which an os.File never mixes with another.
type logger struct {
	// who, verbose and quiet are set by Parse, before any other goroutine writes a message.
	who            string
	verbose, quiet bool
}

func (l *logger) Warn(msg string) {
	if !l.quiet {
		l.say(msg)
	}
}

func (l *logger) Debug(msg string) {
	if l.verbose {
		l.say(msg)
	}
}

// say shows msg whatever the options.
func (l *logger) say(msg string) {
	who := Printable(l.who) + ":"
	if ShowsColor(os.Stderr) {
		who = "\x1b[1m" + who + "\x1b[0m"
	}
	if erases(os.Stderr) {
		// This wipes a progress line, or the rows that ss-sink redraws below the cursor.
		who = "\r\x1b[J" + who
	}
	fmt.Fprintf(os.Stderr, "%s %s\n", who, Printable(msg))
}

// printStats writes the counters as one line of JSON.
func (t *Tool) printStats() {
	name, _ := json.Marshal(t.Self.Name)
	line := fmt.Appendf(nil, `{"tool":%q,"name":%s,"seconds":%.3f,"records_in":%d,"records_out":%d,"bytes_in":%d,"bytes_out":%d,"batches_in":%d,"batches_out":%d,"rejects":%d`,
		t.Self.Tool, name, time.Since(t.started).Seconds(), t.In.Records.Load(), t.Out.Records.Load(),
		t.In.Bytes.Load(), t.Out.Bytes.Load(), t.In.Batches.Load(), t.Out.Batches.Load(), t.Rejects.Load())
	for _, c := range t.Counters() {
		line = fmt.Appendf(line, ",%q:%d", c.Name, c.Value.Load())
	}
	_, _ = os.Stderr.Write(append(line, "}\n"...))
}
