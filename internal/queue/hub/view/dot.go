package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/wire"
)

// Dot returns the running job as a Graphviz graph: a box for each host with its stages, the queues between them, and
// records a second on the edges. A hub knows every stage that leads to a queue. Of a pipeline that ends elsewhere it
// knows only the names of the tools.
func Dot(s *wire.Status) string {
	var queues, edges strings.Builder
	hosts := map[string][]frame.Stage{}
	drawn := map[string]bool{}
	writing := map[frame.Stage]bool{}
	for _, q := range s.Queues {
		for _, w := range q.Writing {
			for _, st := range w.Stages {
				writing[st] = true
			}
		}
	}
	node := func(st frame.Stage) string {
		if !slices.Contains(hosts[st.Host], st) {
			hosts[st.Host] = append(hosts[st.Host], st)
		}
		return stageID(st)
	}
	edge := func(from, to, label string) {
		if line := fmt.Sprintf("  %s -> %s [label=%s];\n", from, to, quote(label)); label != "" || !drawn[line] {
			drawn[line] = true
			edges.WriteString(line)
		}
	}
	for _, q := range s.Queues {
		id := quote("queue " + q.Name)
		colour, state := queueState(q)
		label := []string{q.Name, fmt.Sprintf("%d waiting", q.Waiting)}
		if q.WaitsFor != "" && q.Failure == "" {
			label = append(label, wrap("waits for "+q.WaitsFor, 24)...)
		}
		if colour != plain {
			label = append(label, state)
		}
		fill := map[string]string{plain: "#dbeafe", faint: "#e5e7eb", yellow: "#fcd34d", red: "#fca5a5"}[colour]
		fmt.Fprintf(&queues, "  %s [shape=cylinder, style=filled, fillcolor=%q, label=%s];\n", id, fill, quote(label...))
		for _, w := range q.Writing {
			for i, st := range w.Stages {
				if i == len(w.Stages)-1 {
					edge(node(st), id, amount(w.Rate)+"/s")
				} else {
					edge(node(st), stageID(w.Stages[i+1]), "")
				}
			}
		}
		for _, r := range q.Reading {
			for _, st := range r.Stages {
				edge(id, node(st), amount(r.Rate)+"/s")
				if writing[st] {
					continue
				}
				for b, tools := range toolsAfter(r.Tools) {
					from := st
					for i, tool := range tools {
						// The tool's id is unknown, so make up a negative one, which no process has.
						next := frame.Stage{Tool: tool, Host: st.Host, PID: -(st.PID<<16 + b<<8 + i)}
						edge(stageID(from), node(next), "")
						from = next
					}
				}
			}
		}
	}

	var b strings.Builder
	b.WriteString(`digraph job {
  rankdir=LR; newrank=true; ranksep=0.25; nodesep=0.2;
  graph [fontname=Helvetica, fontsize=11, color="#9ca3af", style=rounded, labeljust=l];
  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", fillcolor=white, height=0.35];
  edge [fontname=Helvetica, fontsize=10, arrowsize=0.7];
`)
	for i, host := range slices.Sorted(maps.Keys(hosts)) {
		fmt.Fprintf(&b, "  subgraph cluster_%d {\n    label=%s;\n", i, quote(host))
		for _, st := range hosts[host] {
			label := []string{st.Tool}
			if st.Name != "" {
				label = append(label, st.Name)
			}
			fmt.Fprintf(&b, "    %s [label=%s];\n", stageID(st), quote(label...))
		}
		b.WriteString("  }\n")
	}
	return b.String() + queues.String() + edges.String() + "}\n"
}

// toolsAfter returns, for each branch in a Pipeline's Tools, the tools after the head.
func toolsAfter(tools string) (branches [][]string) {
	for branch := range strings.SplitSeq(tools, ";") {
		tools := slices.DeleteFunc(strings.Fields(branch), func(word string) bool { return !strings.HasPrefix(word, "ss-") })
		if len(tools) > 1 {
			branches = append(branches, tools[1:])
		}
	}
	return branches
}

func stageID(st frame.Stage) string { return quote(fmt.Sprintf("%s %d %s", st.Host, st.PID, st.Tool)) }

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// quote returns a string of the DOT language with these lines.
func quote(lines ...string) string {
	safe := make([]string, len(lines))
	for i, line := range lines {
		safe[i] = dotEscapes.Replace(harmless(line))
	}
	return `"` + strings.Join(safe, `\n`) + `"`
}

func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if n := len(lines); n > 0 && len(lines[n-1])+len(word) < width {
			lines[n-1] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
