package bench

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// A shellFlow is a live pipeline that gives back each line that it gets.
type shellFlow struct {
	b       *testing.B
	job     *e2e.Job
	out     *os.File
	answers *bufio.Scanner
	// last says that the input ends with the next pass.
	last bool
}

// startShellFlow returns once a first record has come through.
func startShellFlow(b *testing.B, source, shell string) *shellFlow {
	box := e2e.New(b)
	box.Expect(0, `mkfifo out`)
	out, err := os.OpenFile(box.Path("out"), os.O_RDWR, 0)
	if err != nil {
		b.Fatal(err)
	}
	job := box.Start(fmt.Sprintf(`ss-source %s | ss-shell %s | ss-sink -r >out`, source, shell))
	f := &shellFlow{b, job, out, bufio.NewScanner(out), false}
	f.pass(1, 0, "0")
	return f
}

// pass sends records "TEXT NUMBER TIME", one each gap whether or not earlier ones
// have come back. It returns how long each took, and how long all did.
func (f *shellFlow) pass(records int, gap time.Duration, text string) (delays []time.Duration, all time.Duration) {
	_ = f.out.SetReadDeadline(time.Now().Add(15 * time.Minute))
	start := time.Now()
	go func() {
		w := bufio.NewWriterSize(f.job.Stdin, 64<<10)
		if f.last {
			defer f.job.CloseStdin()
		}
		defer w.Flush()
		for i := range records {
			if gap > 0 {
				_ = w.Flush()
				time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
			}
			_, _ = fmt.Fprintln(w, text, i, time.Since(start).Nanoseconds())
		}
	}()
	for i := range records {
		f.answers.Scan()
		stamp, ok := strings.CutPrefix(f.answers.Text(), text+" "+strconv.Itoa(i)+" ")
		sent, err := strconv.ParseInt(stamp, 10, 64)
		if !ok || err != nil {
			f.b.Fatalf("record %d came back as %q: %v\n%s", i, f.answers.Text(), f.answers.Err(), f.job.Stderr())
		}
		delays = append(delays, time.Since(start)-time.Duration(sent))
	}
	return delays, time.Since(start)
}

func (f *shellFlow) end() {
	if !f.last {
		f.job.CloseStdin()
	}
	f.job.Expect(0)
	_ = f.out.Close()
}

var shellJobsLine = regexp.MustCompile(`jobs: (\d+)`)

// jobs returns each number of jobs that ss-shell -v has had.
func (f *shellFlow) jobs() []int {
	all := []int{1}
	for _, match := range shellJobsLine.FindAllStringSubmatch(f.job.Stderr(), -1) {
		n, _ := strconv.Atoi(match[1])
		all = append(all, n)
	}
	return all
}

// phase applies a load for 15 s, and reports the jobs in its last 5. It returns the median delay in those.
func (f *shellFlow) phase(work string, gap, service time.Duration) time.Duration {
	const length, settle = 15 * time.Second, 10 * time.Second
	seen := make(chan []int, 1)
	go func() {
		time.Sleep(settle)
		from := len(f.jobs()) - 1
		time.Sleep(length - settle - gap)
		seen <- f.jobs()[from:]
	}()
	delays, _ := f.pass(int(length/gap), gap, fmt.Sprint(service.Seconds()))
	jobs, least := <-seen, int(service/gap)+1
	report(f.b, row{
		work: fmt.Sprintf("%s: a record every %v that takes %v", work, gap, service),
		ours: fmt.Sprintf("%d to %d jobs", slices.Min(jobs), slices.Max(jobs)), peer: fmt.Sprintf("%d keep up", least),
		figure: float64(max(slices.Max(jobs)-least, least-slices.Min(jobs))), target: atMost(1, " jobs off"),
	})
	settled := slices.Sorted(slices.Values(delays[settle/gap:]))
	return settled[len(settled)/2]
}

// The work is a daemon that sleeps for as long as each record says.
func BenchmarkExperimentElasticJobs(b *testing.B) {
	e2e.Needs(b, "perl")
	const (
		sleeper = `-v -j 1:16 --daemon -- perl -ane 'select undef, undef, undef, $F[0]; print'`
		ms      = time.Millisecond
	)
	for _, c := range []struct {
		source  string
		service time.Duration
	}{{"", 50 * ms}, {"", 100 * ms}, {"--linger 0", 100 * ms}, {"", 200 * ms}, {"", 1000 * ms}} {
		f, work := startShellFlow(b, c.source, sleeper), strings.TrimSpace("-j 1:16 "+c.source)
		if delay := f.phase(work, 100*ms, c.service); c.service == 100*ms {
			report(b, row{
				work: work + ": added to a record of 100ms", ours: fmt.Sprintf("median %.1f ms", delay.Seconds()*1000),
				figure: 100 * (delay - c.service).Seconds() / c.service.Seconds(), target: atMost(5, "%"),
			})
		}
		f.end()
	}
	f := startShellFlow(b, "", sleeper)
	for _, gap := range []time.Duration{400 * ms, 20 * ms, 80 * ms, 400 * ms} {
		f.phase("rising and falling", gap, 200*ms)
	}
	f.end()
}

func BenchmarkExperimentBatchSizes(b *testing.B) {
	const flood, trickle = 50_000, 300
	for _, mode := range []struct{ name, shell string }{{"a run for each batch", "-- cat"}, {"a daemon", "--daemon -- cat"}} {
		var bestRate float64
		for _, source := range []string{"--batch 1", "--batch 10", "--batch 100", "--batch 1000", "--batch 10000", ""} {
			var best, worst, spent time.Duration
			for run := 0; run < 4*runs() && spent < 3*time.Second; run++ {
				// The flood ends its input, or a size that divides it would be spared the last batch's wait.
				f := startShellFlow(b, source, mode.shell)
				f.last = true
				delays, all := f.pass(flood, 0, "flood")
				f.end()
				spent += all
				if run == 0 || all < best {
					best, worst = all, slices.Max(delays)
				}
			}
			f := startShellFlow(b, source, mode.shell)
			delays, _ := f.pass(trickle, 10*time.Millisecond, "trickle")
			f.end()
			rate, late := flood/best.Seconds(), slices.Max(delays).Seconds()*1000
			worsts := fmt.Sprintf("worst delay %.0f ms in a flood, %.1f ms in a trickle", worst.Seconds()*1000, late)
			if source != "" {
				bestRate = max(bestRate, rate)
				report(b, row{work: mode.name + ", " + source, ours: worsts, figure: rate / 1000, target: noTarget("k a second")})
				continue
			}
			report(b, row{
				mode.name + ", untuned: a flood", fmt.Sprintf("%.0fk a second", rate/1000), fmt.Sprintf("best size %.0fk", bestRate/1000),
				100 * rate / bestRate, atLeast(90, "% of the rate"),
			})
			report(b, row{work: mode.name + ", untuned: a trickle", ours: worsts, figure: late, target: atMost(50, " ms")})
		}
	}
}
