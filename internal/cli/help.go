package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"shellstreaming/internal/sys/posix"
)

func (t *Tool) help(c Command) string {
	var b strings.Builder
	lead := "Usage:"
	for form := range strings.SplitSeq(c.Usage, "\n") {
		fmt.Fprintf(&b, "%6s %s %s\n", lead, t.Self.Tool, form)
		lead = "or:"
	}
	fmt.Fprintf(&b, "%s\n\nOptions:\n%s\nThe manual is %s(1) and shellstreaming(7).\n\nExamples:\n", c.Summary, t.optionList(), t.Self.Tool)
	for _, example := range c.Examples {
		fmt.Fprintf(&b, "  %s\n", strings.ReplaceAll(example, "\n", "\n  "))
	}
	return b.String()
}

// optionList describes the flags, one to a line.
func (t *Tool) optionList() string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	t.Flags.VisitAll(func(f *pflag.Flag) {
		short := "   "
		if f.Shorthand != "" {
			short = "-" + f.Shorthand + ","
		}
		value, usage := pflag.UnquoteUsage(f)
		if f.NoOptDefVal != "" {
			value = ""
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		if !f.Hidden {
			fmt.Fprintf(table, "  %s --%s\t%s\n", short, strings.TrimSpace(f.Name+" "+value), usage)
		}
	})
	_ = table.Flush()
	return b.String()
}

// show prints the help or the version.
func show(text string) error {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return posix.WriteError(err)
	}
	return errShown
}
