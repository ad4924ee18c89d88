package bench

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// hourlyStatuses is the main job, but for its source and its sink.
const hourlyStatuses = `ss-split --if 'method == "GET"' |
	ss-window --time time --size 1h --tz UTC |
	ss-shell -j2 --send status --columns n:int,status:int -c 'sort | uniq -c'`

const mainJob = `ss-source --format clf "$LOG" | ` + hourlyStatuses + ` | ss-sink`

func BenchmarkMainJob(b *testing.B) {
	contest{
		work: "statuses by hour, -j2",
		ours: mainJob,
		peers: []peer{{
			"gawk", `gawk '$6 == "\"GET" { n[substr($4, 2, 14) " " $9]++ } END { for (k in n) print k, n[k] }' "$LOG"`,
			timeWithin(0.8),
		}},
		oursAs:  `jq -r '"\(.window_start | fromdate | strftime("%d/%b/%Y:%H")) \(.status) \(.n)"' | sort`,
		peersAs: `sort`,
	}.run(b, logSandbox(b, 0, "gawk", "jq"))
}

func BenchmarkTenTimesTheInput(b *testing.B) {
	box := logSandbox(b, 0)
	box.Timeout = 15 * time.Minute
	large, err := os.Create(box.Path("large.log"))
	if err == nil {
		err = errors.Join(e2e.WriteAccessLog(large, 10*logLines, 840*time.Hour), large.Sync(), large.Close())
	}
	if err != nil {
		b.Fatal(err)
	}

	var (
		scripts = [2]string{mainJob, "LOG=large.log; " + mainJob}
		times   [2]timing
		memory  [2]float64 // MiB, summed over the tools
	)
	for i, script := range scripts {
		watch := box.WatchMemory()
		box.Expect(0, script)
		peaks := watch()
		b.Log("peak bytes:", peaks)
		for _, tool := range e2e.Tools() {
			memory[i] += float64(peaks[tool]) / (1 << 20)
		}
	}
	for range min(runs(), 3) {
		for i, script := range scripts {
			times[i].add(box.Expect(0, script))
		}
	}
	const work = "statuses by hour, 10x the input"
	report(b, row{work, times[1].String(), "1x " + times[0].String(), times[1].best.Seconds() / times[0].best.Seconds(), timeWithin(11)})
	// "The same" allows for when the garbage collector happens to run.
	report(b, row{work, fmt.Sprintf("%.0f MiB", memory[1]), fmt.Sprintf("1x %.0f MiB", memory[0]), memory[1] / memory[0], atMost(1.2, "x the memory")})
}

func BenchmarkTrickleLatency(b *testing.B) {
	box := e2e.New(b)
	box.Expect(0, `mkfifo out`)
	out, err := os.OpenFile(box.Path("out"), os.O_RDWR, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer out.Close()
	_ = out.SetReadDeadline(time.Now().Add(e2e.Patience))
	answers := bufio.NewScanner(out)
	job := box.Start(`ss-source | ss-shell --daemon -- cat | ss-sink -r >out`)
	job.Send("ready\n")
	answers.Scan()

	// Records go out on the clock, whether or not earlier ones have come back.
	const records = 1000
	sent := make(chan time.Time, records)
	go func() {
		defer close(sent)
		tick := time.NewTicker(10 * time.Millisecond)
		defer tick.Stop()
		for i := range records {
			<-tick.C
			sent <- time.Now()
			if _, err := fmt.Fprintln(job.Stdin, i); err != nil {
				return
			}
		}
	}()
	var delays []time.Duration
	for at := range sent {
		if !answers.Scan() || answers.Text() != fmt.Sprint(len(delays)) {
			b.Fatalf("record %d came back as %q: %v\n%s", len(delays), answers.Text(), answers.Err(), job.Stderr())
		}
		delays = append(delays, time.Since(at))
	}
	job.CloseStdin()
	job.Expect(0)
	slices.Sort(delays)
	ms := func(percent int) float64 { return delays[len(delays)*percent/100].Seconds() * 1000 }
	report(b, row{work: "100 a second, --daemon: 99% within", ours: fmt.Sprintf("median %.2f ms", ms(50)), figure: ms(99), target: atMost(20, " ms")})
}

func BenchmarkState(b *testing.B) {
	for _, c := range []struct{ name, stages string }{
		{"copy", `ss-sink -r out`},
		{"statuses by hour", hourlyStatuses + ` | ss-sink out`},
	} {
		contest{
			work:    "--state, " + c.name,
			before:  `rm -f state out; sync -f .`,
			ours:    `ss-source --format clf --state state "$LOG" | ` + c.stages,
			peers:   []peer{{"no state, sync", `ss-source --format clf "$LOG" | ` + c.stages + ` && sync out`, timeWithin(1.2)}},
			oursAs:  `cat out`,
			peersAs: `cat out`,
		}.run(b, logSandbox(b, 0))
	}
}
