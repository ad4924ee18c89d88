package proc

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"shellstreaming/internal/posix"
)

// statusNoMatch is how a grep says that it found nothing.
const statusNoMatch = 1

// reporter makes bash say, as it exits, how each command of its last pipeline
// ended, and what its last command was. Bash reads it from descriptor 3, through
// BASH_ENV, and writes to what was descriptor 4; the script may then use both.
const reporter = `exec 61>&4 3<&- 4>&-
trap '{ printf "%s\n%s" "${PIPESTATUS[*]}" "${_ss_last-}" >&61; } 2>/dev/null' EXIT
unset BASH_ENV
if [ -n "${SS_BASH_ENV-}" ]; then export BASH_ENV=$SS_BASH_ENV; unset SS_BASH_ENV; [ ! -r "$BASH_ENV" ] || . "$BASH_ENV"; fi
trap '{ [[ $BASH_COMMAND == trap\ * ]] || printf -v _ss_last "%.200s%.0s" "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
`

// script is what can be told from a script's text.
type script struct {
	name string
	// pipelines says, for each command of each pipeline, whether it is a grep.
	pipelines [][]bool
	// simple says that the script is one command, whose status is the script's.
	simple    bool
	hasBraces bool // {} is an argument
}

func parseScript(text string) *script {
	s := &script{name: "the script"}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return s // the shell will say what is wrong, or knows better
	}
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			_, inSubshell := node.(*syntax.CmdSubst)
			return !inSubshell
		}
		var greps []bool
		for _, member := range members(stmt) {
			words := wordsOf(member)
			greps = append(greps, isGrep(words))
			s.hasBraces = s.hasBraces || slices.Contains(words, "{}") && words[0] != "find" && words[0] != "xargs"
			if member.Cmd != nil {
				syntax.Walk(member.Cmd, visit)
			}
		}
		s.pipelines = append(s.pipelines, greps)
		return false
	}
	syntax.Walk(file, visit)
	if len(file.Stmts) == 1 && !file.Stmts[0].Negated && len(file.Stmts[0].Redirs) == 0 {
		if words := wordsOf(file.Stmts[0]); len(words) > 0 && words[0] != "" && words[0] != "exit" {
			s.name, s.simple = filepath.Base(words[0]), true
		}
	}
	return s
}

// members returns the commands of a pipeline, or else stmt alone.
func members(stmt *syntax.Stmt) []*syntax.Stmt {
	if b, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (b.Op == syntax.Pipe || b.Op == syntax.PipeAll) {
		return append(members(b.X), members(b.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// wordsOf returns the words of a simple command, as far as they are plain text.
func wordsOf(stmt *syntax.Stmt) (words []string) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	for _, word := range call.Args {
		var text strings.Builder
		syntax.Walk(word, func(node syntax.Node) bool {
			switch part := node.(type) {
			case *syntax.Lit:
				text.WriteString(part.Value)
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
			case *syntax.ParamExp, *syntax.CmdSubst:
				return false
			}
			return true
		})
		words = append(words, text.String())
	}
	return unwrap(words)
}

// needsReport reports whether the script's status alone cannot tell success from failure.
func (s *script) needsReport() bool {
	return !s.simple && slices.ContainsFunc(s.pipelines, func(greps []bool) bool { return len(greps) > 1 || greps[0] })
}

// blame returns the status to judge the script by. It is 0 if status comes only from
// a grep that found nothing, or from a writer whose reader had enough.
func (s *script) blame(status int, report string) int {
	if s.simple && status == statusNoMatch && s.pipelines[len(s.pipelines)-1][0] {
		return 0
	}
	list, last, _ := strings.Cut(report, "\n")
	statuses, command := strings.Fields(list), unwrap(strings.Fields(last))
	result, blamed := 0, 0
	for i, text := range statuses {
		code, _ := strconv.Atoi(text)
		switch {
		case code == 0:
			continue
		case code == posix.BrokenPipe && i < len(statuses)-1:
		case code == statusNoMatch && len(statuses) == 1 && isGrep(command):
		case code == statusNoMatch && len(statuses) > 1 && s.grepAt(i, len(statuses)):
		default:
			blamed = code
		}
		result = code
	}
	if result != status || len(command) > 0 && command[0] == "exit" {
		return status // it is the script's own word, and not the pipeline's
	}
	return blamed
}

// grepAt reports whether command i is a grep in every pipeline of n commands: any of them may have run last.
func (s *script) grepAt(i, n int) bool {
	found := false
	for _, greps := range s.pipelines {
		if len(greps) == n {
			if !greps[i] {
				return false
			}
			found = true
		}
	}
	return found
}
