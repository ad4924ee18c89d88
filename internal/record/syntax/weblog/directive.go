package weblog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
)

// escaping is how a server writes quotes and control characters in values.
type escaping uint8

const (
	escapeDefault escaping = iota // as \" or \x22
	escapeJSON
	escapeNone
)

var escapings = map[string]escaping{"": escapeDefault, "escape=default": escapeDefault, "escape=json": escapeJSON, "escape=none": escapeNone}

// template is a server's format: the text that each line starts with, and then the variables.
type template struct {
	lead     string
	vars     []variable
	escaping escaping
}

// addText appends text that stands for itself.
func (t *template) addText(text string) {
	if len(t.vars) == 0 {
		t.lead += text
	} else {
		t.vars[len(t.vars)-1].next += text
	}
}

var (
	nginxVariable   = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	apacheDirective = regexp.MustCompile(`%([<>!,\d]*)(?:\{([^}]*)\})?([<>]?)(\^..|[A-Za-z%])`)
	// confWord matches blanks, a comment, a semicolon, or a word of a configuration file, which may be in quotes.
	confWord = regexp.MustCompile(`(?s)^(?:\s+|\\\r?\n|#[^\n]*|;|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"'][^\s;]*)`)
	// confEscapes undoes what both servers undo in their configuration.
	confEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\t`, "\t", `\n`, "\n", `\r`, "\r", "\\\r\n", "", "\\\n", "")
)

// parseLogFormat reads a whole directive, its arguments, or only the format that they spell.
func parseLogFormat(text string) (template, error) {
	text = strings.TrimSpace(text)
	words, complete := confWords(text)
	directive := ""
	if len(words) > 0 && slices.Contains([]string{"log_format", "logformat", "customlog", "globallog"}, strings.ToLower(words[0])) {
		directive, words = strings.ToLower(words[0]), words[1:]
		if !complete {
			return template{}, errors.New("its quotes do not match; to keep them from the shell, put the directive in a file and give \"$(cat FILE)\"")
		}
	}
	all := strings.Join(words, " ")
	if !complete {
		all = text
	}
	nginx := directive == "log_format" || directive == "" && len(nginxVariable.FindAllString(all, -1)) > len(apacheDirective.FindAllString(all, -1))
	var t template
	var err error
	if nginx {
		err = t.readNginx(text, words, directive != "", complete)
	} else {
		err = t.readApache(text, words, directive, complete)
	}
	if err == nil && len(t.vars) == 0 {
		err = errors.New("it has no variable such as $status or %h; give the format itself, in single quotes, not its name (common and combined are --format clf)")
	}
	return t, err
}

// confWords parts text as a server parts its configuration. It reports false if a quote is open, or runs into the next word.
func confWords(text string) (words []string, complete bool) {
	for text != "" {
		word := confWord.FindString(text)
		text = text[len(word):]
		if word == "" || isQuoted(word) && text != "" && !lex.IsBlank(text[0]) && text[0] != ';' && text[0] != '\\' {
			return words, false
		}
		if strings.TrimSpace(strings.TrimPrefix(word, `\`)) != "" && word[0] != '#' {
			words = append(words, word)
		}
	}
	return words, true
}

func isQuoted(word string) bool { return word[0] == '"' || word[0] == '\'' }

func unquoted(word string) string {
	if isQuoted(word) {
		return word[1 : len(word)-1]
	}
	return word
}

// readNginx reads "NAME [escape=HOW] PIECE... ;", which is in words, or else takes text for the format.
func (t *template) readNginx(text string, words []string, named, complete bool) error {
	if end := slices.Index(words, ";"); end >= 0 {
		if named && end < len(words)-1 {
			return errors.New("more follows its semicolon; give one log_format")
		}
		if end == len(words)-1 {
			words = words[:end]
		}
	}
	if len(words) > 0 && !strings.Contains(words[0], "$") && !strings.HasPrefix(words[0], "escape=") && (named || !isQuoted(words[0])) {
		words = words[1:]
	}
	how := ""
	if len(words) > 0 && strings.HasPrefix(unquoted(words[0]), "escape=") {
		how, words = unquoted(words[0]), words[1:]
	}
	if named || complete && arePieces(words) {
		text = ""
		for _, word := range words {
			text += unquoted(word)
		}
	} else if how != "" {
		_, text, _ = strings.Cut(text, how)
		text = strings.TrimSpace(text)
	}
	var known bool
	t.escaping, known = escapings[how]
	if !known {
		return fmt.Errorf("%s is unknown; there are: default json none", how)
	}

	text = confEscapes.Replace(text)
	done := 0
	for _, at := range nginxVariable.FindAllStringIndex(text, -1) {
		t.addText(text[done:at[0]])
		t.vars, done = append(t.vars, nginxVar(strings.ToLower(strings.Trim(text[at[0]:at[1]], "${}")))), at[1]
	}
	t.addText(text[done:])
	return nil
}

// arePieces reports whether words are quoted pieces that nginx would join into one format. They are not if joining them
// would make one variable run into the next: the quotes then belong to the log's lines.
func arePieces(words []string) bool {
	for i, word := range words {
		if !isQuoted(word) {
			return false
		}
		if i > 0 && strings.HasPrefix(word[1:], "$") {
			before := unquoted(words[i-1])
			if at := nginxVariable.FindAllStringIndex(before, -1); len(at) > 0 && at[len(at)-1][1] == len(before) {
				return false
			}
		}
	}
	return len(words) > 0
}

// readApache reads `"FORMAT" [NAME]`, which is in words, or else takes text for the format.
func (t *template) readApache(text string, words []string, directive string, complete bool) error {
	hasPercent := func(word string) bool { return strings.Contains(word, "%") }
	if directive != "" && directive != "logformat" && len(words) > 0 {
		words = words[1:min(len(words), 2)] // CustomLog has the format between a file and a condition
	}
	switch alone := len(words) == 1 || len(words) == 2 && !hasPercent(words[1]); {
	case directive != "" && !alone:
		return errors.New(`it is not one LogFormat "FORMAT" NAME; to keep its quotes from the shell, put all of it in single quotes`)
	case directive != "" || complete && alone && isQuoted(words[0]):
		// Apache undoes backslashes once for the word and once more for the format.
		text = strings.ReplaceAll(unquoted(words[0]), `\\`, `\`)
	}

	done := 0
	addText := func(text string) error {
		if i := strings.IndexByte(text, '%'); i >= 0 {
			return fmt.Errorf("cannot read the directive at %s; a percent sign is %%%%", lex.Quote([]byte(text[i:])))
		}
		t.addText(confEscapes.Replace(text))
		return nil
	}
	for _, at := range apacheDirective.FindAllStringIndex(text, -1) {
		if err := addText(text[done:at[0]]); err != nil {
			return err
		}
		done = at[1]
		groups := apacheDirective.FindStringSubmatch(text[at[0]:at[1]])
		source, modifiers, arg, letter := groups[0], groups[1]+groups[3], groups[2], groups[4]
		if letter == "%" {
			t.addText("%")
			continue
		}
		v, known := apacheVar(letter, arg, modifiers)
		if !known {
			return fmt.Errorf("%s is not a directive of Apache's that is known here; write %%{NAME}n in its place", source)
		}
		v.source = source
		if v.class == classStamp && !strings.Contains(arg, "%") {
			t.addText("[")
			v.next = "]"
		}
		t.vars = append(t.vars, v)
	}
	return addText(text[done:])
}
