package command

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// plainWord matches text to which bash gives no meaning.
var plainWord = regexp.MustCompile(`^[\w%+,./:=@-]+$`)

// plainPipeline returns the arguments of each program of a script that is one pipeline of several commands, and needs no
// expansion or redirection. For any other script it returns nil.
func plainPipeline(file *syntax.File) (programs [][]string) {
	if len(file.Stmts) != 1 {
		return nil
	}
	plain := true
	syntax.Walk(file.Stmts[0], func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Word:
		case *syntax.Stmt:
			plain = plain && !n.Negated && !n.Background
		case *syntax.BinaryCmd:
			plain = plain && n.Op == syntax.Pipe
		case *syntax.CallExpr:
			words := wordsOf(&syntax.Stmt{Cmd: n})
			plain = plain && len(words) > 0 && !strings.HasPrefix(words[0], "%")
			programs = append(programs, words)
		case *syntax.Lit:
			plain = plain && plainWord.MatchString(n.Value)
		case *syntax.SglQuoted:
			plain = plain && !n.Dollar
		default:
			plain = false
		}
		return plain
	})
	if !plain || len(programs) < 2 {
		return nil
	}
	return programs
}

// Programs returns the arguments of each command of a script, if all that bash would do in the environment env is to
// run them, with a pipe from each to the next. Otherwise it returns nil.
func (c *Command) Programs(env []string) [][]string {
	// The parser and bash may differ on carriage returns and on continued lines.
	if c.script == nil || filepath.Base(c.Program()) != "bash" || c.Mentions("\r") || c.Mentions("\\\n") {
		return nil
	}
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains([]string{"BASH_ENV", "BASHOPTS", "SHELLOPTS"}, name) {
			return nil
		}
	}
	return c.script.plain
}

// Report returns what the Reporter would have said if bash had run the Programs, and they had ended with these statuses.
func (c *Command) Report(statuses []int) string {
	var list []string
	for _, status := range statuses {
		list = append(list, strconv.Itoa(status))
	}
	return strings.Join(list, " ") + "\n\n" + strings.Join(c.script.plain[len(statuses)-1], " ")
}
