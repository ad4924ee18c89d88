package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A modelStream is what the reference knows of a stream: its lines, in windows if it has any.
// Without windows there is one group, which the tools may cut anywhere.
type modelStream struct {
	groups   [][]string
	windowed bool
}

func (m modelStream) lines() []string { return slices.Concat(m.groups...) }

func (m modelStream) eachGroup(f func([]string) []string) modelStream {
	out := modelStream{windowed: m.windowed}
	for _, group := range m.groups {
		out.groups = append(out.groups, f(slices.Clone(group)))
	}
	return out
}

// eachLine replaces every line with any number of lines.
func (m modelStream) eachLine(f func(string) []string) modelStream {
	return m.eachGroup(func(group []string) (out []string) {
		for _, line := range group {
			out = append(out, f(line)...)
		}
		return out
	})
}

func (m modelStream) keep(wanted func(string) bool) modelStream {
	return m.eachGroup(func(group []string) []string {
		return slices.DeleteFunc(group, func(line string) bool { return !wanted(line) })
	})
}

func (m modelStream) countedWindows(size, slide int) modelStream {
	lines, out := m.lines(), modelStream{windowed: true}
	for start, covered := 0, 0; covered < len(lines); start += slide {
		covered = min(start+size, len(lines))
		out.groups = append(out.groups, lines[start:covered])
	}
	return out
}

// drawModelStage picks a stage that suits the stream, and gives its command and its result.
func drawModelStage(t *rapid.T, in modelStream) (string, modelStream) {
	shell := "ss-shell -j" + rapid.SampledFrom([]string{"1", "2", "5"}).Draw(t, "jobs")
	hasA := func(line string) bool { return strings.Contains(line, "a") }
	kinds := []string{"split", "window", "window", "tr", "grep", "double", "daemon", "marker", "file"}
	if slices.Contains(Tools(), "ss-route") {
		kinds = append(kinds, "route")
	}
	if len(in.lines()) < 40 {
		kinds = append(kinds, "each")
	}
	if !in.windowed {
		kinds = append(kinds, "stream")
	} else if !slices.ContainsFunc(in.groups, func(g []string) bool { return len(g) == 0 }) {
		kinds = append(kinds, "sort", "count", "head")
	}

	switch rapid.SampledFrom(kinds).Draw(t, "stage") {
	case "split":
		return `ss-split --if 'line =~ "a"'`, in.keep(hasA)
	case "window":
		least := len(in.lines())/40 + 1 // few enough windows to run a command for each
		size := rapid.IntRange(least, 8*least).Draw(t, "size")
		slide := rapid.IntRange((size+1)/2, size).Draw(t, "slide")
		return fmt.Sprintf("ss-window --size %d --slide %d", size, slide), in.countedWindows(size, slide)
	case "tr":
		return shell + " -- tr b a", in.eachLine(func(l string) []string { return []string{strings.ReplaceAll(l, "b", "a")} })
	case "grep":
		return shell + " -- grep -av a", in.keep(func(l string) bool { return !hasA(l) })
	case "double":
		return shell + " -c 'sed p'", in.eachLine(func(l string) []string { return []string{l, l} })
	case "daemon":
		return shell + " --daemon -- sed s/^/d/", in.eachLine(func(l string) []string { return []string{"d" + l} })
	case "marker":
		return shell + " --daemon --marker END -- sed /a/d", in.keep(func(l string) bool { return !hasA(l) })
	case "each":
		return shell + ` --each -- printf '<%s>\n'`, in.eachLine(func(l string) []string { return []string{"<" + l + ">"} })
	case "stream":
		return "ss-shell --stream -- sort", in.eachGroup(func(g []string) []string { slices.Sort(g); return g })
	case "sort":
		return shell + " -- sort", in.eachGroup(func(g []string) []string { slices.Sort(g); return g })
	case "count":
		return shell + " -- grep -ac ''", in.eachGroup(func(g []string) []string { return []string{fmt.Sprint(len(g))} })
	case "head":
		return shell + " -- head -n 1", in.eachGroup(func(g []string) []string { return g[:1] })
	case "route":
		return "ss-route", in
	default:
		return `{ f=$(mktemp) && cat >"$f" && ss-split --if true -i "$f"; }`, in
	}
}

func TestRandomPipelinesEqualTheReference(t *testing.T) {
	t.Parallel()
	box := New(t)
	line := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "7", " ", "\t", `"`, `\`, "$(x)", "é", "\xff"}), 0, 12),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(line, 0, 30).Draw(t, "lines")
		source := "ss-source"
		if rapid.IntRange(0, 19).Draw(t, "flood") == 10 {
			lines = slices.Repeat(lines, 10_000) // enough for several batches
		} else if batch := rapid.IntRange(0, 7).Draw(t, "batch"); batch > 0 {
			source += fmt.Sprint(" --batch ", batch)
		}
		box.Write("in", modelText(lines))
		stages := []string{source + rapid.SampledFrom([]string{" in", " <in", " --exec 'cat in'"}).Draw(t, "input")}
		model := modelStream{groups: [][]string{lines}}
		for range rapid.IntRange(0, 5).Draw(t, "stages") {
			var stage string
			stage, model = drawModelStage(t, model)
			stages = append(stages, stage)
		}
		script := strings.Join(append(stages, "ss-sink -r"), " | ")
		got, want := box.Run(script), modelText(model.lines())
		if got.Status != 0 || got.Stdout != want {
			t.Fatalf("%s\n%s[want]\n%s", script, got, abridge(want))
		}
	})
}

func modelText(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
