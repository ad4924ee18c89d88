// Package usage reads a tool's --help, so that completions and checks of the manual follow its flags.
package usage

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Tool is what --help says of one binary.
type Tool struct {
	Name     string
	Flags    []Flag
	Commands []string // words that may stand first, as in "ss-hub status"
	Examples string
}

// A Flag is one option.
type Flag struct {
	Long, Short string // without dashes
	Value       string // the name of its argument, if it takes one
	Text        string
	Choices     []string // the argument's values, if the text lists them
}

var (
	flagLine = regexp.MustCompile(`(?m)^ {2,6}(?:-(\w), )?--([\w-]+)(?: (\S+))? {2,}(\S.*)$`)
	formLine = regexp.MustCompile(`(?m)^ *(?:Usage|or): \S+ (.*)$`)
	bracket  = regexp.MustCompile(`[\[{][^\]}]*[\]}]`)
	// choiceList matches a list of words that is all of a flag's text, or all that follows a colon or "is".
	choiceList = regexp.MustCompile(`(?:^|: | is )([a-z][\w-]*(?:(?:, | or )[a-z][\w-]*)+)(?:$|;| \()`)
	word       = regexp.MustCompile(`^[a-z][\w-]*$`)
)

// Read runs the binary at path with --help.
func Read(path string) (Tool, error) {
	help, err := exec.Command(path, "--help").Output()
	if err != nil {
		return Tool{}, fmt.Errorf("%s --help: %w", path, err)
	}
	tool := parse(filepath.Base(path), string(help))
	if len(tool.Flags) == 0 {
		return Tool{}, fmt.Errorf("%s --help lists no flags", path)
	}
	return tool, nil
}

func parse(name, help string) Tool {
	tool := Tool{Name: name}
	help, tool.Examples, _ = strings.Cut(help, "\nExamples:\n")
	for _, m := range formLine.FindAllStringSubmatch(help, -1) {
		tool.Commands = append(tool.Commands, lowerWords(strings.Fields(bracket.ReplaceAllString(m[1], "")))...)
	}
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		f := Flag{Short: m[1], Long: m[2], Value: m[3], Text: m[4]}
		if strings.Contains(f.Value, "|") {
			f.Choices = lowerWords(strings.Split(f.Value, "|"))
		} else if list := choiceList.FindStringSubmatch(f.Text); list != nil && f.Value != "" && !strings.Contains(f.Value, ":") {
			f.Choices = strings.Split(strings.ReplaceAll(list[1], " or ", ", "), ", ")
		}
		tool.Flags = append(tool.Flags, f)
	}
	return tool
}

// lowerWords keeps the words that are typed literally, and drops placeholders, which are in capitals.
func lowerWords(words []string) []string {
	return slices.DeleteFunc(words, func(w string) bool { return !word.MatchString(w) })
}

// Names returns the ways to write the flag, with their dashes.
func (f Flag) Names() []string {
	if f.Short == "" {
		return []string{"--" + f.Long}
	}
	return []string{"--" + f.Long, "-" + f.Short}
}

// TakesPath reports whether the flag's argument can name a file or a folder.
func (f Flag) TakesPath() bool {
	return f.Value == "FILE" || f.Value == "DIR" || f.Value == "ENDPOINT"
}
