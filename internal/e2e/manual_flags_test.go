package e2e

import (
	"debug/buildinfo"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/cli/usage"
)

func projectText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func toolUsages(t *testing.T) []usage.Tool {
	t.Helper()
	noteSources()
	var tools []usage.Tool
	for _, name := range Tools() {
		tool, err := usage.Read(filepath.Join(binDir(), name))
		if err != nil {
			t.Fatal(err)
		}
		tools = append(tools, tool)
	}
	return tools
}

// describedFlags lists the options that head an item of a page, as "-x" and "--long".
func describedFlags(page string) (flags []string) {
	option := regexp.MustCompile(`\bFl (-?\w[\w-]*)`)
	for line := range strings.Lines(strings.NewReplacer(`\-`, "-", `\&`, "", "\\\n", "").Replace(page)) {
		if strings.HasPrefix(line, ".It ") {
			for _, m := range option.FindAllStringSubmatch(line, -1) {
				flags = append(flags, "-"+m[1])
			}
		}
	}
	return flags
}

func flagSpellings(tool usage.Tool) (names []string) {
	for _, f := range tool.Flags {
		names = append(names, f.Names()...)
	}
	return names
}

// Options that several tools share are described once, in section 7.
func TestFlagsAndManPagesAgree(t *testing.T) {
	t.Parallel()
	var shared, all []string
	overviews, _ := fs.Glob(os.DirFS(Root()), "man/*.7")
	for _, page := range overviews {
		shared = append(shared, describedFlags(projectText(t, page))...)
	}
	for _, tool := range toolUsages(t) {
		own, actual := describedFlags(projectText(t, "man/"+tool.Name+".1")), flagSpellings(tool)
		all = append(all, actual...)
		for _, flag := range actual {
			if !slices.Contains(own, flag) && !slices.Contains(shared, flag) {
				t.Errorf("%s has %s, which no page describes", tool.Name, flag)
			}
		}
		for _, flag := range own {
			if !slices.Contains(actual, flag) {
				t.Errorf("%s.1 describes %s, which its --help lacks", tool.Name, flag)
			}
		}
	}
	for _, flag := range shared {
		if !slices.Contains(all, flag) {
			t.Errorf("section 7 describes %s, which no tool has", flag)
		}
	}
}

// A flag counts as used where a test or an example names both it and a tool that has it with the same meaning.
func TestEveryFlagIsUsedByATest(t *testing.T) {
	t.Parallel()
	var tests []string
	for _, dir := range []string{"internal", "cmd", "examples"} {
		_ = fs.WalkDir(os.DirFS(Root()), dir, func(path string, _ fs.DirEntry, _ error) error {
			isTest := strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".txtar") || strings.HasSuffix(path, ".sh")
			if isTest && !strings.HasPrefix(path, "internal/bench/") {
				tests = append(tests, projectText(t, path))
			}
			return nil
		})
	}
	type meaning struct{ long, text string }
	users, used := map[meaning][]string{}, map[meaning]bool{}
	for _, tool := range toolUsages(t) {
		for _, f := range tool.Flags {
			spelling := `--` + f.Long + `[^\w-]`
			if f.Short != "" {
				spelling += `|` + tool.Name + `[^|\n]* -` + f.Short + `[^a-z]`
			}
			use, m := regexp.MustCompile(spelling), meaning{f.Long, f.Text}
			users[m] = append(users[m], tool.Name)
			used[m] = used[m] || slices.ContainsFunc(tests, func(text string) bool {
				return strings.Contains(text, tool.Name) && use.MatchString(text)
			})
		}
	}
	for m, tools := range users {
		if !used[m] {
			t.Errorf("no test uses --%s of %s", m.long, strings.Join(tools, ", "))
		}
	}
}

func TestEveryToolAnswersAlike(t *testing.T) {
	t.Parallel()
	for _, tool := range Tools() {
		box := New(t)
		if r := box.Expect(0, tool+" --help"); r.Stderr != "" || strings.Count(r.Stdout, "\n") > 100 {
			t.Errorf("%s --help must fit two screens of stdout; %s", tool, r)
		}
		if out := box.Output(tool + " --version"); !strings.HasPrefix(out, tool+" ") {
			t.Errorf("%s --version printed %q", tool, out)
		}
		wantMessage(t, box.Expect(2, tool+" --no-such-option"), tool+": ", "--no-such-option")
	}
}

func TestOnlyRouteLinksNATS(t *testing.T) {
	t.Parallel()
	noteSources()
	for _, tool := range Tools() {
		info, err := buildinfo.ReadFile(filepath.Join(binDir(), tool))
		if err != nil {
			t.Fatal(err)
		}
		if links := strings.Contains(info.String(), "github.com/nats-io/"); links != (tool == "ss-route") {
			t.Errorf("%s links NATS: %v", tool, links)
		}
	}
}
