package command

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// plainWord matches text to which bash gives no meaning.
var plainWord = regexp.MustCompile(`^[\w%+,./:=@-]+$`)

// builtins are the commands that bash runs itself, even if there is a program of that name.
var builtins = strings.Fields(`. : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs
	disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile popd printf
	pushd pwd read readarray readonly return set shift shopt source suspend test times trap true type typeset ulimit umask
	unalias unset wait`)

// plainPipeline returns the arguments of each program of a script that is one pipeline, and needs no expansion,
// redirection or builtin. For any other script it returns nil.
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
			plain = plain && len(words) > 0 && !slices.Contains(builtins, words[0]) && !strings.HasPrefix(words[0], "%")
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
	if !plain {
		return nil
	}
	return programs
}

// Programs returns the arguments of each program of a script, if all that bash would do in the environment env is to
// start them, with a pipe from each to the next. Otherwise it returns nil.
func (c *Command) Programs(env []string) [][]string {
	// The parser and bash may differ on carriage returns and on continued lines.
	if c.script == nil || c.Mentions("\r") || c.Mentions("\\\n") {
		return nil
	}
	changesBash := []string{"BASH_ENV=", "BASHOPTS=", "SHELLOPTS=", "EXECIGNORE="}
	for _, argv := range c.script.plain {
		changesBash = append(changesBash, "BASH_FUNC_"+argv[0])
	}
	for _, prefix := range changesBash {
		if slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, prefix) }) {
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
