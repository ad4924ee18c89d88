package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// This file works out what the chaos jobs must give, from the manual alone and with none of the tools' code.

// event is one record of a chaos job's input.
type event struct {
	t int64
	k string
	n int
	// padding is the text of a fourth column, or "" where the input has none.
	padding string
}

func (e event) line() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s %d %s", e.t, e.k, e.n, e.padding))
}

func (e event) cells() []cell {
	cells := []cell{{"t", rfc3339(e.t), false}, {"k", e.k, false}, {"n", fmt.Sprint(e.n), true}}
	if e.padding != "" {
		cells = append(cells, cell{"padding", e.padding, false})
	}
	return cells
}

func rfc3339(t int64) string { return time.Unix(t, 0).UTC().Format(time.RFC3339) }

func filter(events []event, keep func(event) bool) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !keep(e) })
}

// group is a window, or with no bounds all of a stream that has no windows.
type group struct {
	counted    bool
	start, end int64
	key        string
	events     []event
	// closer is the number of the record that closed a counted window.
	closer int
}

func byKey(events []event, keyed bool) map[string][]event {
	keys := map[string][]event{}
	for _, e := range events {
		key := ""
		if keyed {
			key = e.k
		}
		keys[key] = append(keys[key], e)
	}
	return keys
}

// inOrder sorts windows as they come out: when they close, and those that close together by end and key.
func inOrder(groups []group) []group {
	return slices.SortedFunc(slices.Values(groups), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.closer, b.closer), cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key))
	})
}

func countWindows(events []event, size, slide int, keyed bool) (groups []group) {
	for key, own := range byKey(events, keyed) {
		start, covered := 0, 0
		for ; start+size <= len(own); start += slide {
			covered = start + size
			groups = append(groups, group{true, int64(start), int64(covered), key, own[start:covered], own[covered-1].n})
		}
		if covered < len(own) {
			groups = append(groups, group{true, int64(start), int64(len(own)), key, own[start:], 1 << 30})
		}
	}
	return inOrder(groups)
}

func timeWindows(events []event, size, slide int64, keyed bool) (groups []group) {
	for key, own := range byKey(events, keyed) {
		spans := map[int64][]event{}
		for _, e := range own {
			for start := e.t - e.t%slide; start+size > e.t; start -= slide {
				spans[start] = append(spans[start], e)
			}
		}
		for start, inside := range spans {
			groups = append(groups, group{start: start, end: start + size, key: key, events: inside})
		}
	}
	return inOrder(groups)
}

func sessionWindows(events []event, gap int64) (groups []group) {
	for key, own := range byKey(events, true) {
		var sessions []group
		for _, e := range slices.SortedFunc(slices.Values(own), func(a, b event) int { return cmp.Compare(a.t, b.t) }) {
			if len(sessions) == 0 || e.t >= sessions[len(sessions)-1].end {
				sessions = append(sessions, group{start: e.t, key: key})
			}
			sessions[len(sessions)-1].end = e.t + gap
		}
		for _, s := range sessions {
			s.events = filter(own, func(e event) bool { return s.start <= e.t && e.t < s.end })
			groups = append(groups, s)
		}
	}
	return inOrder(groups)
}

func descending(groups []group) []group {
	for i, g := range groups {
		groups[i].events = slices.SortedFunc(slices.Values(g.events), func(a, b event) int { return b.n - a.n })
	}
	return groups
}

// digest is a command whose one line depends on every record of its input, and on their order.
const digest = `awk '{ h = (h * 31 + $3) % 1000003 } END { print NR ":" h }'`

func (g group) digest() string {
	h := 0
	for _, e := range g.events {
		h = (h*31 + e.n) % 1000003
	}
	return fmt.Sprintf("%d:%d", len(g.events), h)
}

// cell is one field of a row that ss-sink writes.
type cell struct {
	name, text string
	number     bool
}

func (g group) bounds() (cells []cell) {
	switch {
	case g.counted:
		cells = []cell{{"window_start", fmt.Sprint(g.start), true}, {"window_end", fmt.Sprint(g.end), true}}
	case g.end != 0:
		cells = []cell{{"window_start", rfc3339(g.start), false}, {"window_end", rfc3339(g.end), false}}
	}
	if g.key != "" {
		cells = append(cells, cell{"window_key", g.key, false})
	}
	return cells
}

// written returns what ss-sink writes with the option form: the groups' records, or each one's digest.
func written(groups []group, digested bool, form string) string {
	var out strings.Builder
	row := func(raw string, cells []cell) {
		var names, texts, pairs []string
		for _, c := range cells {
			value := c.text
			if !c.number {
				value = `"` + value + `"`
			}
			names, texts, pairs = append(names, c.name), append(texts, c.text), append(pairs, `"`+c.name+`":`+value)
		}
		switch form {
		case "-r":
			fmt.Fprintln(&out, raw)
		case "--to csv":
			if out.Len() == 0 {
				fmt.Fprintln(&out, strings.Join(names, ","))
			}
			fmt.Fprintln(&out, strings.Join(texts, ","))
		default:
			fmt.Fprintln(&out, "{"+strings.Join(pairs, ",")+"}")
		}
	}
	for _, g := range groups {
		if digested {
			row(g.digest(), append(g.bounds(), cell{"line", g.digest(), false}))
			continue
		}
		for _, e := range g.events {
			row(e.line(), append(g.bounds(), e.cells()...))
		}
	}
	return out.String()
}

// chaosInput writes two files of numbered records, a little out of order, and returns the source
// that reads them in about three seconds. With bad, some lines are rejects.
func chaosInput(c *chaos, bad bool) (source string, events []event, rejects string) {
	return chaosInputAt(c, 4000, bad)
}

// chaosInputAt is like chaosInput, for a source that reads so many records a second.
func chaosInputAt(c *chaos, rate int, bad bool) (source string, events []event, rejects string) {
	const records = 12000
	var text [2]strings.Builder
	for i := range records {
		e := event{int64(1700000000 + i + i/400*90 - c.IntN(20)), fmt.Sprint("k", c.IntN(5)), i, c.padding(i)}
		line := e.line()
		if bad && c.IntN(500) == 0 {
			line = "never" + strings.TrimLeft(line, "0123456789")
			rejects += line + "\n"
		} else {
			events = append(events, e)
		}
		fmt.Fprintln(&text[2*i/records], line)
	}
	c.box.Write("a.txt", text[0].String())
	c.box.Write("b.txt", text[1].String())
	c.box.Expect(0, "gzip -1 a.txt")
	return c.source("t:time,k,n:int", rate) + " a.txt.gz b.txt", events, rejects
}

// chaosStateless returns some stages that keep the format, each with a pipe after it, and the events that pass them.
func chaosStateless(c *chaos, events []event) (stages string, passed []event) {
	all := func(event) bool { return true }
	choices := map[string]func(event) bool{
		"ss-split --if 'n % 7 != 0'":                  func(e event) bool { return e.n%7 != 0 },
		"ss-shell --format same -j 2 -- grep -v 99":   func(e event) bool { return !strings.Contains(e.line(), "99") },
		"ss-shell --format same --daemon -j 2 -- cat": all,
		"ss-route": all,
	}
	for range c.IntN(3) {
		stage := pick(c, slices.Sorted(maps.Keys(choices))...)
		stages, events = stages+stage+" | ", filter(events, choices[stage])
	}
	return stages, events
}

// chaosWindow returns a window and perhaps a command behind it, each with a pipe after it, and what a sink makes of that.
func chaosWindow(c *chaos, events []event, form string) (stages, want string) {
	choices := map[string][]group{
		"--size 70":                      countWindows(events, 70, 70, false),
		"--size 90 --slide 40 --key k":   countWindows(events, 90, 40, true),
		"--size 500 --sort n:desc":       descending(countWindows(events, 500, 500, false)),
		"--time t --size 5m":             timeWindows(events, 300, 300, false),
		"--time t --size 10m --key k":    timeWindows(events, 600, 600, true),
		"--time t --size 10m --slide 4m": timeWindows(events, 600, 240, false),
		"--time t --gap 50s --key k":     sessionWindows(events, 50),
	}
	options, digested := pick(c, slices.Sorted(maps.Keys(choices))...), c.IntN(2) == 0
	stages = "ss-window " + options + " | "
	if digested {
		stages += "ss-shell -j 2 -- " + digest + " | "
	}
	return stages, written(choices[options], digested, form)
}

// chaosKeyedWindow is like chaosWindow, for windows that come out the same from partitions by k.
func chaosKeyedWindow(c *chaos, events []event) (stages, want string) {
	choices := map[string][]group{
		"--size 5m":             timeWindows(events, 300, 300, true),
		"--size 10m --slide 4m": timeWindows(events, 600, 240, true),
		"--gap 50s":             sessionWindows(events, 50),
	}
	options := pick(c, slices.Sorted(maps.Keys(choices))...)
	return "ss-window --key k --sort n:desc --time t " + options + " | ss-shell -- " + digest + " | ", written(descending(choices[options]), true, "")
}
