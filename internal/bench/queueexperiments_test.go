package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
	"shellstreaming/internal/link/linktest"
)

// stopwatch gives a script "readers QUEUE N", which waits for that many, and "timed COMMAND", which prints its seconds.
const stopwatch = newJob + `set -e
readers() { until ss-hub status --json | jq -e "any(.queues[]; .name == \"$SS_JOB.$1\" and .readers == $2)" >/dev/null; do sleep 0.2; done; }
timed() { local start=$EPOCHREALTIME; "$@"; awk "BEGIN { print $EPOCHREALTIME - $start }"; }
`

func printedSeconds(b *testing.B, r e2e.Result) float64 {
	return must(strconv.ParseFloat(strings.TrimSpace(r.Stdout), 64))(b)
}

// againstBest reports the first of some times beside the best of the others.
func againstBest(b *testing.B, work string, names []string, seconds []float64) {
	var others []string
	for i := 1; i < len(names); i++ {
		others = append(others, fmt.Sprintf("%s %.2f", names[i], seconds[i]))
	}
	report(b, row{work, fmt.Sprintf("%s %.2f s", names[0], seconds[0]), strings.Join(others, ", "), seconds[0] / slices.Min(seconds[1:]), timeWithin(1.1)})
}

// BenchmarkExperimentPrefetch has five sources and four workers, which pull (--prefetch 1), are
// pushed to, or some of each. Slow work is a sleep of 100 to 200 ms a record. The slow worker
// takes four times that, or where work takes no time, sleeps 10 ms for each run.
func BenchmarkExperimentPrefetch(b *testing.B) {
	e2e.Needs(b, "jq")
	box := e2e.New(b)
	box.Expect(0, "ss-hub -d")
	box.Write("work", `#!/bin/bash
while read -r n; do printf -v t 0.%03d $(((100 + n * 37 % 101) * $1)); sleep $t; echo $n; done
`)
	settings := []string{"auto auto auto auto", "1 1 1 1", "2 2 2 2", "10 10 10 10", "100 100 100 100", "1000 1000 1000 1000", "1 1 100 100"}
	names := []string{"auto", "1:", "2:", "10:", "100:", "1000:", "mixed:"}
	for _, work := range []struct {
		name, usual, slow, source string
		records                   int // for each source
		steady, pause             string
	}{
		{"no work", "--daemon -- cat", "-c 'sleep 0.01; cat'", "--batch 100", 100_000, "--rate 200000", "0.1"},
		{"100-200 ms", "--daemon -- ./work 1", "--daemon -- ./work 4", "--batch 1", 40, "--rate 6", "1.5"},
	} {
		for _, arrival := range []string{"steady", "bursts"} {
			feed := fmt.Sprintf("seq %d | ss-source %s %s", work.records, work.source, work.steady)
			if arrival == "bursts" {
				feed = fmt.Sprintf("for i in 0 1 2 3; do ((i == 0)) || sleep %s; seq $((i * %[2]d + 1)) $((i * %[2]d + %[2]d)); done | ss-source %s", work.pause, work.records/4, work.source)
			}
			for i, last := range []string{work.usual, work.slow} {
				script := func(setting string) string {
					return stopwatch + fmt.Sprintf(`set -- %s
						for p in $1 $2 $3; do ss-route -i ss:work --prefetch $p | ss-shell %s | ss-route -o ss:done & done
						ss-route -i ss:work --prefetch $4 | ss-shell %s | ss-route -o ss:done &
						readers work 4
						job() {
							for _ in 1 2 3 4 5; do %s | ss-route --sources 5 -o ss:work & done
							[ $(ss-route -i ss:done | ss-sink -r | wc -l) = %d ]
						}
						timed job; wait`, setting, work.usual, last, feed, 5*work.records)
				}
				var seconds []float64
				if work.name == "no work" {
					seconds = bestOfScripts(b, box, script, settings)
				} else { // these only sleep, so they can run side by side
					var jobs []*e2e.Job
					for _, setting := range settings {
						jobs = append(jobs, box.Start(script(setting)))
					}
					for _, job := range jobs {
						seconds = append(seconds, printedSeconds(b, job.Expect(0)))
					}
				}
				againstBest(b, fmt.Sprintf("--prefetch: %s, %s, %s", work.name, arrival, []string{"equal", "one slow"}[i]), names, seconds)
			}
		}
	}
}

// bestOfScripts is bestOf for a script that prints its own time, under each of some settings.
func bestOfScripts(b *testing.B, box *e2e.Sandbox, script func(setting string) string, settings []string) []float64 {
	seconds := slices.Repeat([]float64{1e9}, len(settings))
	// The first run on new hubs opens their links and warms their memory, and is not timed.
	box.Expect(0, script(settings[0]))
	for range min(runs(), 3) {
		for i, setting := range settings {
			seconds[i] = min(seconds[i], printedSeconds(b, box.Expect(0, script(setting))))
		}
	}
	return seconds
}

// BenchmarkExperimentPulls has a source and a sink on each host, all on one queue. The hosts
// are hubs on loopback, each 1 ms from the home, which passes on what they fetch from each other.
func BenchmarkExperimentPulls(b *testing.B) {
	e2e.Needs(b, "jq")
	const total = 1_000_000
	settings := []string{"", "--pull local-first --aggregate 1", "--pull local-first --aggregate 10", "--pull random --aggregate 1", "--pull random --aggregate 10"}
	names := []string{"default", "local, 1:", "local, 10:", "random, 1:", "random, 10:"}
	for _, hosts := range []int{1, 2, 4, 16} {
		box := e2e.New(b)
		startHubs(b, box, hosts, &linktest.Network{Delay: time.Millisecond}, "--compress zstd")
		seconds := bestOfScripts(b, box, func(setting string) string {
			return stopwatch + fmt.Sprintf(`export %s; hosts=$(seq 0 %d)
				for h in $hosts; do SS_HUB=$XDG_RUNTIME_DIR/hub$h ss-route -i ss:q %s | ss-sink -r | wc -l >count.$h & done
				readers q %d
				job() {
					for h in $hosts; do ss-source --gen seq -n %d --batch 100 | SS_HUB=$XDG_RUNTIME_DIR/hub$h ss-route --sources %[4]d -o ss:q & done
					wait
				}
				timed job
				awk '{ n += $1 } END { exit n != %[6]d }' count.*`, hubName(0), hosts-1, setting, hosts, total/hosts, total)
		}, settings)
		box.KillAll()
		againstBest(b, fmt.Sprintf("pulls, %d hosts", hosts), names, seconds)
	}
}

// BenchmarkExperimentHosts runs a daemon that loads for 8 s and then sleeps 50 ms a record, on each of several hosts.
func BenchmarkExperimentHosts(b *testing.B) {
	e2e.Needs(b, "jq")
	const most, each = 16, 200
	box := e2e.New(b)
	hosts := e2e.NewHosts(box, most)
	for i := range most {
		hosts.StartHub(i, "")
	}
	// The pause is a read that times out, so that two cores need not start 320 sleeps a second.
	box.Write("model", `#!/bin/bash
exec 3<> <(:)
sleep 8; touch loaded.$SS_JOB.$$
while read -r n; do read -t 0.05 -u 3; echo $n; done
`)
	rate := func(n, records int, command, ready string) float64 {
		script := stopwatch
		for i := range n {
			script += hosts.On(i, "ss-route -i ss:work | ss-shell "+command+" | ss-route -o ss:done") + " &\n"
		}
		script += fmt.Sprintf("%s\ntimed %s; wait", ready, hosts.On(0, fmt.Sprintf(
			`seq %d | ss-source | ss-route -o ss:work & ss-route -i ss:done --ordered | ss-sink -r | cmp - <(seq %[1]d)`, records)))
		return float64(records) / printedSeconds(b, box.Expect(0, script))
	}
	var one float64
	for _, n := range []int{1, 4, most} {
		got := rate(n, n*each, "--daemon -- ./model", fmt.Sprintf(`until [ $(ls | grep -c "^loaded.$SS_JOB") = %d ]; do sleep 0.1; done`, n))
		want := noTarget("x as fast")
		switch n {
		case 1:
			one = got
		case most:
			want = faster(15)
		}
		report(b, row{fmt.Sprintf("a daemon on each of %d hosts", n), fmt.Sprintf("%.1f a second", got), fmt.Sprintf("one host %.1f", one), got / one, want})
	}
	got := rate(most, 2*most, `--each -c 'echo $1 | ./model'`, "")
	report(b, row{"a start for each record, 16 hosts", fmt.Sprintf("%.1f a second", got), fmt.Sprintf("one host's daemon %.1f", one), got / one, noTarget("x as fast")})
}
