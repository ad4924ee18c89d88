package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// This file has the chaos jobs whose state is aggregates, or what --first and --changes have seen.

// chaosReshape adds the fields that the answers below are about.
const chaosReshape = `ss-split --set 'v=n % 97, high=n % 500 > 300' | `

func (e event) v() int     { return e.n % 97 }
func (e event) high() bool { return e.n%500 > 300 }

// chaosAggregates has an aggregate for each kind of state.
const chaosAggregates = ` --agg 'records=count(), tenths=sum(v / 10), kinds=count_distinct(v), top=max(v), mid=median(v), upper=p75(v), oldest=first(n), newest=last(n)'`

// aggregates returns the results of chaosAggregates.
func (g group) aggregates() string {
	if len(g.events) == 0 {
		return `"records":0,"tenths":null,"kinds":0,"top":null,"mid":null,"upper":null,"oldest":null,"newest":null`
	}
	values, sum := []int{}, 0
	for _, e := range g.events {
		values, sum = append(values, e.v()), sum+e.v()
	}
	slices.Sort(values)
	byTime := slices.SortedStableFunc(slices.Values(g.events), func(a, b event) int { return cmp.Compare(a.t, b.t) })
	return fmt.Sprintf(`"records":%d,"tenths":%s,"kinds":%d,"top":%d,"mid":%s,"upper":%s,"oldest":%d,"newest":%d`,
		len(values), plainNumber(float64(sum)/10), len(slices.Compact(slices.Clone(values))), slices.Max(values),
		plainNumber(quartile(values, 2)), plainNumber(quartile(values, 3)), byTime[0].n, byTime[len(byTime)-1].n)
}

func plainNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// quartile is exact, because quarters are.
func quartile(sorted []int, quarters int) float64 {
	place := quarters * (len(sorted) - 1)
	below, above := sorted[place/4], sorted[(place+3)/4]
	return float64(below) + float64((above-below)*(place%4))/4
}

// aggregateRows returns what ss-sink writes for the groups under chaosAggregates.
func aggregateRows(groups []group) string {
	var out strings.Builder
	for _, g := range groups {
		out.WriteString("{")
		switch {
		case g.counted:
			fmt.Fprintf(&out, `"window_start":%d,"window_end":%d,`, g.start, g.end)
		case g.end != 0:
			fmt.Fprintf(&out, `"window_start":%q,"window_end":%q,`, rfc3339(g.start), rfc3339(g.end))
		}
		if g.key != "" {
			fmt.Fprintf(&out, `"k":%q,`, g.key)
		}
		out.WriteString(g.aggregates() + "}\n")
	}
	return out.String()
}

func wholeWindows(events []event) (groups []group) {
	for key, own := range byKey(events, true) {
		groups = append(groups, group{key: key, events: own})
	}
	return inOrder(groups)
}

// withEmpty adds the spans of --empty: all of them without keys, and with keys those that follow one with records.
func withEmpty(groups []group, slide int64) []group {
	type span struct {
		start int64
		key   string
	}
	filled := map[span]bool{}
	for _, g := range groups {
		filled[span{g.start, g.key}] = true
	}
	all, last := slices.Clone(groups), groups[len(groups)-1].start
	for _, g := range groups {
		for after := slide; g.start+after <= last && !filled[span{g.start + after, g.key}]; after += slide {
			all = append(all, group{start: g.start + after, end: g.end + after, key: g.key})
			if g.key != "" {
				break
			}
		}
	}
	return inOrder(all)
}

// onlyClosed keeps the windows whose end the events have passed by the default lateness.
func onlyClosed(groups []group, events []event) []group {
	newest := slices.MaxFunc(events, func(a, b event) int { return cmp.Compare(a.t, b.t) }).t
	return slices.DeleteFunc(groups, func(g group) bool { return g.end+60 > newest })
}

// reshapedRecords returns what ss-sink writes for the events that pass, behind chaosReshape.
func reshapedRecords(events []event, passes func(event) bool) string {
	var out strings.Builder
	for _, e := range events {
		if passes(e) {
			own := strings.TrimSuffix(written([]group{{events: []event{e}}}, false, ""), "}\n")
			fmt.Fprintf(&out, `%s,"v":%d,"high":%t}`+"\n", own, e.v(), e.high())
		}
	}
	return out.String()
}

func firstOfEach(events []event, identity func(event) string) string {
	seen := map[string]bool{}
	return reshapedRecords(events, func(e event) bool {
		isNew := !seen[identity(e)]
		seen[identity(e)] = true
		return isNew
	})
}

func changesOfHigh(events []event) string {
	last := map[string]bool{}
	return reshapedRecords(events, func(e event) bool {
		before, known := last[e.k]
		last[e.k] = e.high()
		return !known || before != e.high()
	})
}

// chaosTotals is a second --agg, over the rows that chaosAggregates gives for each minute and key.
const (
	chaosMinutes = "ss-window --time t --size 1m --key k" + chaosAggregates + " | "
	chaosTotals  = "ss-window --time window_start --size 20m --agg 'rows=count(), records=sum(records), tenths=sum(tenths)' | "
)

func totalRows(events []event) string {
	var out strings.Builder
	for _, g := range timeWindows(events, 1200, 1200, false) {
		sum := 0
		for _, e := range g.events {
			sum += e.v()
		}
		fmt.Fprintf(&out, `{"window_start":%q,"window_end":%q,"rows":%d,"records":%d,"tenths":%s}`+"\n",
			rfc3339(g.start), rfc3339(g.end), len(timeWindows(g.events, 60, 60, true)), len(g.events), plainNumber(float64(sum)/10))
	}
	return out.String()
}

// chaosQuestions returns the end of a pipeline that asks one question of each kind, and the files that it must write into disk/got.
func chaosQuestions(c *chaos, events []event) (script string, want map[string]string) {
	aggregated := func(options string, groups []group) [2]string {
		return [2]string{options + chaosAggregates, aggregateRows(groups)}
	}
	questions := map[string][2]string{
		"sliding":  aggregated("--time t --size 10m --slide 4m --key k", timeWindows(events, 600, 240, true)),
		"sessions": aggregated("--time t --gap 50s --key k", sessionWindows(events, 50)),
		"untimed": pick(c,
			aggregated("--time t --key k", wholeWindows(events)),
			aggregated("--time t --size 90 --slide 40 --key k", countWindows(events, 90, 40, true))),
		"silence": aggregated("--time t --size 40s --slide 20s --empty", withEmpty(timeWindows(events, 40, 20, false), 20)),
		"absence": aggregated("--time t --size 10s --key k --empty", withEmpty(timeWindows(events, 10, 10, true), 10)),
		"closed":  aggregated("--time t --size 30s --key k --closed", onlyClosed(timeWindows(events, 30, 30, true), events)),
		"first": pick(c,
			[2]string{"--first --key 'k,part=n % 1009'", firstOfEach(events, func(e event) string { return fmt.Sprint(e.k, e.n%1009) })},
			[2]string{"--first --key k --time t --size 5m", firstOfEach(events, func(e event) string { return fmt.Sprint(e.k, e.t/300) })}),
		"changes": {"--changes high --key k", changesOfHigh(events)},
	}
	script, want = "ss-split --copy", map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(questions)) {
		c.box.Write(name, fmt.Sprintf("#!/bin/bash\nset -o pipefail\nss-window %s | ss-sink disk/got/%s\n", questions[name][0], name))
		c.note("%s: %s", name, questions[name][0])
		script, want[name] = script+" --if true -o exec:./"+name, questions[name][1]
	}
	return script, want
}

// chaosAnswers gives the files of an undisturbed run, for all questions at once.
func chaosAnswers(c *chaos) func() {
	// So many stages are slow to start. If each kill came before the first checkpoint, no state would ever be restored.
	// So each waits for one, and the input lasts longer.
	source, events, _ := chaosInputAt(c, 1600, false)
	stages, events := chaosStateless(c, events)
	questions, want := chaosQuestions(c, events)
	want["totals"] = totalRows(events)
	c.change = func() {
		rows := len(c.box.Read("disk/got/absence"))
		Eventually(c.t, "more rows", func() bool { return c.tend() || len(c.box.Read("disk/got/absence")) > rows })
		state := c.box.Read("disk/state")
		Eventually(c.t, "a checkpoint", func() bool { return c.tend() || c.box.Read("disk/state") != state })
	}
	return chaosSameFiles(c, source+" --state disk/state | "+stages+chaosReshape+questions+
		" --if true | "+chaosMinutes+chaosTotals+"ss-sink disk/got/totals", want)
}

// killWindowsOften aims at the stages that have the state. Among hubs and sources, chance alone would seldom hit one.
func killWindowsOften(c *chaos) {
	c.change = func() {
		windows := c.box.Processes("ss-window")
		if len(windows) > 0 && c.IntN(3) == 0 && syscall.Kill(pick(c, windows...).Pid, syscall.SIGKILL) == nil {
			c.note("killed an ss-window")
			c.kills++
		}
	}
}

// chaosAnswersBehindQueue does the same with the state in a queue's checkpoints.
func chaosAnswersBehindQueue(c *chaos, somewhere func(string) string) func() {
	source, events, _ := chaosInput(c, false)
	questions, want := chaosQuestions(c, events)
	killWindowsOften(c)
	c.add("source", somewhere(source+" --state disk/state | "+chaosReshape+"ss-route -o ${Q}records"))
	return chaosSameFiles(c, somewhere("ss-route -i ${Q}records --ordered | "+questions), want)
}

// chaosAnswersIntoQueue puts each row of a restarted --agg into a queue once, for a second --agg to add up.
func chaosAnswersIntoQueue(c *chaos, somewhere func(string) string) func() {
	source, events, _ := chaosInput(c, false)
	stages, events := chaosStateless(c, events)
	killWindowsOften(c)
	c.add("source", somewhere(source+" --state disk/state | "+stages+chaosReshape+chaosMinutes+"ss-route -o ${Q}rows"))
	return chaosSameFiles(c, somewhere("ss-route -i ${Q}rows | "+chaosTotals+"ss-sink disk/got/totals"), map[string]string{"totals": totalRows(events)})
}
