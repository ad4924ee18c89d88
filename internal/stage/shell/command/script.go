package command

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script is what can be told from a script's text.
type script struct {
	name string
	// pipelines holds the commands of each pipeline. A command that stands alone is one too.
	pipelines [][]member
	// simple says that the script is one command, whose status is the script's.
	simple bool
	// endsUnseen says that the last grep outside a pipeline is followed by something, such as a subshell, that can fail
	// while bash still names the grep as its last command.
	endsUnseen bool
	// wrapped names the greps that run through a function; see wrapper.
	wrapped []string
	// replacements are words that look as if they were meant to stand for the record.
	replacements []string
	// plain holds the arguments of each program, if the script is one pipeline of plain words.
	plain [][]string
	// needs names commands without which the script is sure to fail.
	needs []string
}

type member struct {
	// program is the command's name, as far as that is plain text.
	program string
	grep    bool
	// direct says that the shell runs the program itself, not through env or the like. opens says that it has a
	// redirection for which the shell opens a file.
	direct, opens bool
}

func parseScript(text string) *script {
	s := &script{name: "the script"}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return s // the shell will report the error, or knows syntax that the parser does not
	}
	syntax.Walk(file, s.visit)
	s.plain, s.needs = plainPipeline(file), certainCommands(file)
	if len(file.Stmts) == 1 && !file.Stmts[0].Negated && len(file.Stmts[0].Redirs) == 0 {
		if words := unwrap(wordsOf(file.Stmts[0])); len(words) > 0 && words[0] != "" && words[0] != "exit" {
			s.name, s.simple = filepath.Base(words[0]), true
		}
	}
	return s
}

// certainCommands returns the names that a script of one pipeline has the shell look up, as far as they are plain words.
func certainCommands(file *syntax.File) (names []string) {
	if len(file.Stmts) != 1 || file.Stmts[0].Negated || file.Stmts[0].Background {
		return nil
	}
	for _, stmt := range members(file.Stmts[0]) {
		// An assignment may be one to PATH.
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if ok && len(call.Assigns) == 0 && len(call.Args) > 0 && plainWord.MatchString(call.Args[0].Lit()) {
			names = append(names, call.Args[0].Lit())
		}
	}
	return names
}

func (s *script) visit(node syntax.Node) bool {
	stmt, ok := node.(*syntax.Stmt)
	if !ok {
		_, inSubshell := node.(*syntax.CmdSubst)
		return !inSubshell
	}
	stmts := members(stmt)
	var pipeline []member
	for _, stmt := range stmts {
		m := memberOf(wordsOf(stmt))
		m.opens = slices.ContainsFunc(stmt.Redirs, opensFile)
		pipeline = append(pipeline, m)
		s.findReplacements(stmt)
		unseen := s.endsUnseen
		if _, isCall := stmt.Cmd.(*syntax.CallExpr); m.opens && !isCall {
			s.endsUnseen = true
		}
		if stmt.Cmd != nil {
			syntax.Walk(stmt.Cmd, s.visit)
		}
		if _, isSubshell := stmt.Cmd.(*syntax.Subshell); isSubshell || len(stmts) > 1 {
			s.endsUnseen = unseen || len(stmts) == 1
		}
	}
	if len(pipeline) == 1 && pipeline[0].grep {
		s.endsUnseen = false
	}
	s.pipelines = append(s.pipelines, pipeline)
	return false
}

func memberOf(written []string) member {
	words := unwrap(written)
	if len(words) == 0 {
		return member{}
	}
	return member{program: words[0], grep: isGrep(words), direct: len(words) == len(written)}
}

func opensFile(r *syntax.Redirect) bool {
	switch r.Op {
	case syntax.DplIn, syntax.DplOut, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return false
	}
	return r.Word.Lit() != "/dev/null"
}

// bracedName finds {} alone or in a file's name, and not in JSON or the like.
var bracedName = regexp.MustCompile(`^[\w./-]*\{\}[\w./-]*$`)

func (s *script) findReplacements(stmt *syntax.Stmt) {
	words := unwrap(wordsOf(stmt))
	if slices.ContainsFunc(words, hasOwnBraces) {
		return
	}
	for _, r := range stmt.Redirs {
		words = append(words, plainText(r.Word))
	}
	for _, word := range words {
		if found := replacementString.FindString(word); found != "" && found != "{}" || bracedName.MatchString(word) {
			s.replacements = append(s.replacements, word)
		}
	}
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
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, plainText(word))
		}
	}
	return words
}

func plainText(word *syntax.Word) string {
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
	return text.String()
}

// unwrap returns the command that follows any leading words such as env, nice or NAME=VALUE.
func unwrap(words []string) []string {
	for len(words) > 0 && (strings.Contains(words[0], "=") ||
		slices.Contains([]string{"env", "command", "exec", "nice", "time"}, filepath.Base(words[0]))) {
		words = words[1:]
	}
	return words
}

// hasOwnBraces reports whether a word names a program that gives braces a meaning of its own.
func hasOwnBraces(word string) bool {
	return slices.Contains([]string{"xargs", "parallel", "find", "jq"}, filepath.Base(word))
}

func isGrep(words []string) bool {
	if len(words) == 0 {
		return false
	}
	name := filepath.Base(words[0])
	return strings.HasSuffix(name, "grep") || name == "rg"
}
