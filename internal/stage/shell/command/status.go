package command

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shellstreaming/internal/sys/posix"
)

// StatusNoMatch is how a grep says that it found nothing.
const StatusNoMatch = 1

// WithReport returns argv, which Arguments has made for a script, changed so that bash reads the Reporter first.
// BASH_ENV would not do: after reading that file, bash gives an EXIT trap its last command in place of the script's.
func (c *Command) WithReport(argv []string) []string {
	argv, script := slices.Clone(argv), len(c.argv)-1
	argv[script] = ". /dev/fd/3; " + argv[script]
	return argv
}

// Reporter makes bash say, as it exits, how each command of its last pipeline ended, what is left of the tally, and what
// its last command was. Bash reads it from descriptor 3, and writes to what was descriptor 4; the script may then use
// both. The user may have exported functions named printf or read.
const Reporter = `exec 61>&4 3<&- 4>&-
trap '{ builtin printf "%s\n" "${PIPESTATUS[*]}"; builtin read -ru 62 _ss_tally || :; builtin printf "%s\n%.200s" "${_ss_tally-}" "$BASH_COMMAND"; } >&61 2>/dev/null' EXIT
if [ -n "${SS_BASH_ENV-}" ]; then export BASH_ENV=$SS_BASH_ENV; unset SS_BASH_ENV; [ ! -r "$BASH_ENV" ] || . "$BASH_ENV"; fi
eval "${SS_BASH_WRAPPERS-}"; unset SS_BASH_WRAPPERS
`

// A grep whose redirection fails has status 1, like a grep that found nothing. To tell the two apart, the grep runs
// through a wrapper function, which bash calls only once the files are open. If the grep then finds nothing, the wrapper
// takes one stroke off a tally that all the subshells of a pipeline share.
const (
	tally       = "||||||||||||||||||||||||||||||||"
	wrapperExit = "return $_ss_grep"
	wrapper     = `declare -F %[1]s >/dev/null || %[1]s() {
	command %[1]s "$@" && return
	local _ss_grep=$? _ss_stroke
	[ $_ss_grep != 1 ] || builtin read -rn 1 -u 62 _ss_stroke || :
	` + wrapperExit + "\n}\n"
)

var functionName = regexp.MustCompile(`^[\w./][\w./-]*$`)

// WrapGreps chooses the greps that need a wrapper, and returns the shell code that defines the wrappers.
func (c *Command) WrapGreps() (code string) {
	s := c.script
	for _, m := range slices.Concat(s.pipelines...) {
		if !m.grep || !m.opens || !functionName.MatchString(m.program) || slices.Contains(s.wrapped, m.program) {
			continue
		}
		if _, err := exec.LookPath(m.program); err == nil {
			s.wrapped = append(s.wrapped, m.program)
			code += fmt.Sprintf(wrapper, m.program)
		}
	}
	if code == "" {
		return ""
	}
	return "exec 62<<<'" + tally + "'\n" + outsidePosixMode(code)
}

// outsidePosixMode makes bash leave its POSIX mode while it runs code, if the environment has put it in that mode. In
// POSIX mode bash calls a function named /bin/grep, but refuses to define one.
func outsidePosixMode(code string) string {
	if _, set := os.LookupEnv("POSIXLY_CORRECT"); set {
		return "_ss_posix=$POSIXLY_CORRECT; set +o posix\n" + code + "export POSIXLY_CORRECT=$_ss_posix\n"
	}
	if strings.Contains(os.Getenv("SHELLOPTS"), "posix") {
		return "set +o posix\n" + code + "set -o posix\n"
	}
	return code
}

// NeedsReport reports whether the script's status alone cannot tell success from failure.
func (c *Command) NeedsReport() bool {
	s := c.script
	return s != nil && !s.simple && slices.ContainsFunc(s.pipelines, func(p []member) bool { return len(p) > 1 || p[0].grep })
}

// judge returns the status to judge the script by. It is 0 if status comes only from
// a grep that found nothing, or from a writer whose reader had enough.
func (s *script) judge(status int, report string) int {
	if s.simple && status == StatusNoMatch && s.pipelines[len(s.pipelines)-1][0].grep {
		return 0
	}
	list, rest, _ := strings.Cut(report, "\n")
	left, last, _ := strings.Cut(rest, "\n")
	statuses, misses := strings.Fields(list), len(tally)-len(left)
	words := strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(last))
	for len(words) > 0 && strings.Contains(words[0], "=") {
		words = words[1:]
	}
	command := memberOf(words)
	// foundNothing reports whether status 1 from command i means only that a grep had no match.
	foundNothing := func(i int) bool {
		if len(statuses) == 1 {
			return !s.endsUnseen && (last == wrapperExit || command.grep && !s.isWrapped(command))
		}
		m := s.memberAt(i, len(statuses), command.program)
		if s.isWrapped(m) {
			misses--
			return misses >= 0
		}
		return m.grep
	}
	result, blamed := 0, 0
	for i, text := range statuses {
		code, _ := strconv.Atoi(text)
		switch {
		case code == 0:
			continue
		case code == posix.BrokenPipe && i < len(statuses)-1:
		case code == StatusNoMatch && foundNothing(i):
		default:
			blamed = code
		}
		result = code
	}
	if result != status || command.program == "exit" {
		return status // the script chose this status itself
	}
	return blamed
}

func (s *script) isWrapped(m member) bool { return m.direct && slices.Contains(s.wrapped, m.program) }

// memberAt returns command i of the pipeline that has n commands and ends with the program last. If several pipelines
// fit, any of them may have run, so the command counts as a grep only if it is one in all of them.
func (s *script) memberAt(i, n int, last string) (found member) {
	for _, p := range s.pipelines {
		switch {
		case len(p) != n || !strings.HasSuffix(last, p[n-1].program):
		case !p[i].grep:
			return member{}
		case !found.grep || s.isWrapped(found):
			found = p[i]
		}
	}
	return found
}
