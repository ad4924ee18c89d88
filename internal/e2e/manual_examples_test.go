package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/cli/usage"
)

var (
	manualBlock = regexp.MustCompile(`(?ms)^\.Bd -literal[^\n]*\n(.*?)^\.Ed|^\.Dl ([^\n]*)`)
	readmeBlock = regexp.MustCompile("(?ms)^```bash\n(.*?)^```")
	runsATool   = regexp.MustCompile(`(?m)(^|[|;&]) *ss-[a-z]+( |$)`)
	toolCall    = regexp.MustCompile(`\b(ss-[a-z]+)((?: +[^\s|;&'"#]+)*)`)

	unescapeRoff = strings.NewReplacer(`\e`, `\`, `\&`, "", `\-`, "-", `\(aq`, "'", `\(dq`, `"`, `\(ga`, "`", `\(ha`, "^", `\(ti`, "~").Replace

	// What reaches outside its folder, or never ends, is checked but not run.
	notRunnable = regexp.MustCompile(strings.Join([]string{
		`\b(ssh|scp|curl|wget|sudo|systemctl|journalctl|docker|nc|nats|nats-server|p?kill|killall|make)\b`,
		`://|--(listen|join|metrics|hosts)\b| -S |~/|/(var|etc|usr|srv|home|run|tmp|opt|mnt|data)\b`,
		`\b(ss-source|tail)\b[^|]* -[fF]\b|--(follow|watch)\b`,
	}, "|"))
)

// An example that names just these hosts is run, on two that the test makes.
const twoHosts = "--hosts n1,n2 "

// shownExamples returns the shell examples of each page, of the README and of each --help.
func shownExamples(t *testing.T, tools []usage.Tool) map[string][]string {
	found := map[string][]string{}
	add := func(where, text string) {
		if runsATool.MatchString(text) {
			found[where] = append(found[where], text)
		}
	}
	pages, _ := filepath.Glob(filepath.Join(Root(), "man", "*.[1-9]"))
	for _, page := range pages {
		name := filepath.Base(page)
		if name == "ss-performance.7" {
			continue // make bench runs its commands
		}
		text, _, _ := strings.Cut(projectText(t, "man/"+name), "\n.Sh DIAGNOSTICS")
		for _, m := range manualBlock.FindAllStringSubmatch(text, -1) {
			add(name, unescapeRoff(m[1]+m[2]))
		}
	}
	for _, m := range readmeBlock.FindAllStringSubmatch(projectText(t, "README.md"), -1) {
		add("README", m[1])
	}
	for _, tool := range tools {
		example := ""
		for line := range strings.Lines(tool.Examples) {
			example += line
			if !strings.HasSuffix(line, "|\n") && !strings.HasSuffix(line, "\\\n") {
				add(tool.Name+"--help", example)
				example = ""
			}
		}
	}
	return found
}

// An example runs in a folder that testdata/manual/inputs.sh has filled. Its comment
// lines, from the first command on, are lines that it must print.
func TestManualExamples(t *testing.T) {
	t.Parallel()
	tools := toolUsages(t)
	for where, examples := range shownExamples(t, tools) {
		for i, example := range examples {
			t.Run(fmt.Sprint(where, "/", i+1), func(t *testing.T) {
				t.Parallel()
				box := New(t)
				box.Setenv("HOME", box.Dir)
				box.Write("example.sh", example)
				box.Expect(0, `bash -n example.sh`)
				checkExampleFlags(t, tools, example)
				if !canRunExample(example) {
					t.Logf("not run:\n%s", example)
					return
				}
				if strings.Contains(example, twoHosts) {
					NewSSHHosts(box, 2)
					example = strings.ReplaceAll(example, twoHosts, "--hosts h0,h1 ")
				}
				r := box.Expect(0, `set -e; . "$ROOT/internal/e2e/testdata/manual/inputs.sh"`+"\n"+example)
				for _, line := range strings.Split(example, "\n")[1:] {
					if want, ok := strings.CutPrefix(line, "# "); ok && !strings.Contains(r.Stdout+r.Stderr, strings.TrimSuffix(want, "...")) {
						t.Errorf("does not print %s:\n%s\n%s", want, example, r)
					}
				}
			})
		}
	}
}

func canRunExample(example string) bool {
	// Half a job, such as a worker with no hub, would wait for the other half.
	half := regexp.MustCompile(`\bss:|ss-hub`).MatchString(example) && !strings.Contains(example, "ss-hub stop")
	return !half && !notRunnable.MatchString(strings.ReplaceAll(example, twoHosts, ""))
}

func checkExampleFlags(t *testing.T, tools []usage.Tool, example string) {
	for _, call := range toolCall.FindAllStringSubmatch(strings.ReplaceAll(example, "\\\n", " "), -1) {
		i := slices.IndexFunc(tools, func(tool usage.Tool) bool { return tool.Name == call[1] })
		if i < 0 {
			continue
		}
		for word := range strings.FieldsSeq(call[2]) {
			if word == "--" {
				break
			}
			flag, _, _ := strings.Cut(word, "=")
			if strings.HasPrefix(flag, "--") && !slices.Contains(flagSpellings(tools[i]), flag) {
				t.Errorf("%s has no %s:\n%s", call[1], flag, example)
			}
		}
	}
}
