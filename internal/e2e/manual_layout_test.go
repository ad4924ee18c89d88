package e2e

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var (
	manualHeading   = regexp.MustCompile(`(?m)^\.S[hs] (.*)\n`)
	manualReference = regexp.MustCompile(`(?m)^\.(?:It )?Xr (ss-[a-z-]+|shellstreaming) (\d)`)
)

// manualParts returns the headings of a page in order, and the text under each.
func manualParts(page string) (headings []string, text map[string]string) {
	text = map[string]string{}
	bodies := manualHeading.Split(page, -1)[1:]
	for i, m := range manualHeading.FindAllStringSubmatch(page, -1) {
		headings = append(headings, m[1])
		text[m[1]] = bodies[i]
	}
	return headings, text
}

// The examples are a subsection of DESCRIPTION, because mandoc wants a section EXAMPLES to follow EXIT STATUS.
func TestManualPagesOpenWithPurposeExamplesAndOptions(t *testing.T) {
	t.Parallel()
	opening := []string{"NAME", "SYNOPSIS", "DESCRIPTION", "Examples", "OPTIONS"}
	for _, tool := range Tools() {
		page := projectText(t, "man/"+tool+".1")
		headings, text := manualParts(page)
		if len(headings) < len(opening) || !slices.Equal(headings[:len(opening)], opening) {
			t.Errorf("%s.1 has the headings %q, but must open with %q", tool, headings, opening)
			continue
		}
		if purpose := text["DESCRIPTION"]; purpose == "" || len(describedFlags(purpose)) > 0 {
			t.Errorf("%s.1 must say what the tool is for, and list no option, before its examples", tool)
		}
		examples := manualBlock.FindAllString(text["Examples"], -1)
		if all := manualBlock.FindAllString(page, -1); len(examples) != 3 || len(all) != 3 {
			t.Errorf("%s.1 has %d examples, %d of them under Examples; want three, all there", tool, len(all), len(examples))
		}
		for _, example := range examples {
			if !strings.Contains(example, tool) {
				t.Errorf("an example in %s.1 does not use the tool:\n%s", tool, example)
			}
			if !canRunExample(example) {
				t.Errorf("TestManualExamples cannot run an example in %s.1:\n%s", tool, example)
			}
		}
	}
}

func TestManualOverviewListsEveryPageAndReferencesResolve(t *testing.T) {
	t.Parallel()
	pages, _ := fs.Glob(os.DirFS(Root()), "man/*.[1-9]")
	overview := projectText(t, "man/shellstreaming.7")
	for _, page := range pages {
		name, section, _ := strings.Cut(path.Base(page), ".")
		if name != "shellstreaming" && !strings.Contains(overview, ".It Xr "+name+" "+section+"\n") {
			t.Errorf("shellstreaming.7 does not list %s", page)
		}
		for _, m := range manualReference.FindAllStringSubmatch(projectText(t, page), -1) {
			if !slices.Contains(pages, "man/"+m[1]+"."+m[2]) {
				t.Errorf("%s refers to %s(%s), which does not exist", page, m[1], m[2])
			}
		}
	}
}

// man(1) wraps no line of an example, and puts up to 11 blanks before it.
func TestManualExamplesFitEightyColumns(t *testing.T) {
	t.Parallel()
	pages, _ := fs.Glob(os.DirFS(Root()), "man/*.[1-9]")
	for _, page := range pages {
		for _, m := range manualBlock.FindAllStringSubmatch(projectText(t, page), -1) {
			room := 80 - 11
			if strings.HasPrefix(m[0], ".Bd -literal\n") {
				room = 80 - 5
			}
			for line := range strings.SplitSeq(unescapeRoff(m[1]+m[2]), "\n") {
				if utf8.RuneCountInString(line) > room {
					t.Errorf("%s has a line of more than %d characters:\n%s", page, room, line)
				}
			}
		}
	}
}
