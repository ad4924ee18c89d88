// Command completions writes bash, zsh and fish completions from each tool's --help.
//
//	completions FOLDER BINARY...
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"shellstreaming/internal/cli/usage"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "completions:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: completions FOLDER BINARY [BINARY]")
	}
	for _, binary := range args[1:] {
		tool, err := usage.Read(binary)
		if err != nil {
			return err
		}
		for name, text := range map[string]string{
			"bash/" + tool.Name:           bash(tool),
			"zsh/_" + tool.Name:           zsh(tool),
			"fish/" + tool.Name + ".fish": fish(tool),
		} {
			path := filepath.Join(args[0], name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// quote makes one word for any of the three shells. A backslash stands outside
// the quotes, as fish alone gives it a meaning inside them.
func quote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

func words(list []string) string { return quote(strings.Join(list, " ")) }

func bash(tool usage.Tool) string {
	var (
		flags  []string
		values strings.Builder
	)
	for _, f := range tool.Flags {
		flags = append(flags, "--"+f.Long)
		if f.TakesPath() {
			fmt.Fprintf(&values, "  %s) return ;;\n", strings.Join(f.Names(), "|"))
		} else if f.Value != "" {
			fmt.Fprintf(&values, "  %s) offer=%s; compopt +o default 2>/dev/null ;;\n", strings.Join(f.Names(), "|"), words(f.Choices))
		}
	}
	return fmt.Sprintf(`_%[1]s() {
  local offer=
  case $3 in
%[2]s  --) COMPREPLY=($(compgen -c -- "$2")); return ;;
  *)
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then return
    elif [[ $2 == -* ]]; then offer=%[3]s
    elif ((COMP_CWORD == 1)); then offer=%[4]s
    fi ;;
  esac
  COMPREPLY=($(compgen -W "$offer" -- "$2"))
}
complete -o default -F _%[1]s %[5]s
`, strings.ReplaceAll(tool.Name, "-", "_"), values.String(), words(flags), words(tool.Commands), tool.Name)
}

func zsh(tool usage.Tool) string {
	escape := strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "#compdef %s\n_arguments -s -S \\\n", tool.Name)
	for _, f := range tool.Flags {
		var argument string
		switch {
		case f.TakesPath():
			argument = ":" + f.Value + ":_files"
		case len(f.Choices) > 0:
			argument = ":" + escape(f.Value) + ":(" + strings.Join(f.Choices, " ") + ")"
		case f.Value != "":
			argument = ":" + escape(f.Value) + ": "
		}
		for _, name := range f.Names() {
			fmt.Fprintf(&b, "  %s \\\n", quote("*"+name+"["+escape(f.Text)+"]"+argument))
		}
	}
	if len(tool.Commands) > 0 {
		fmt.Fprintf(&b, "  '1:command:(%s)' \\\n", strings.Join(tool.Commands, " "))
	}
	b.WriteString("  '*:file:_files'\n")
	return b.String()
}

func fish(tool usage.Tool) string {
	var b strings.Builder
	for _, f := range tool.Flags {
		fmt.Fprintf(&b, "complete -c %s -l %s -d %s", tool.Name, f.Long, quote(f.Text))
		if f.Short != "" {
			b.WriteString(" -s " + f.Short)
		}
		if f.TakesPath() {
			b.WriteString(" -r")
		} else if f.Value != "" {
			b.WriteString(" -x -a " + words(f.Choices))
		}
		b.WriteString("\n")
	}
	if len(tool.Commands) > 0 {
		fmt.Fprintf(&b, "complete -c %s -f -n __fish_use_subcommand -a %s\n", tool.Name, words(tool.Commands))
	}
	return b.String()
}
