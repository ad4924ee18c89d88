package e2e

import (
	"regexp"
	"testing"
)

// A cronRun is what a log gains before a run of a job, and the lines that the run must add to all that came out before.
type cronRun struct {
	gains, adds string
	// orLater says that the lines may wait for the next run, because they depend on half a line.
	orLater bool
}

// cronJobs give each line once, however often they run. The log has a time of day and a number.
var cronJobs = map[string]struct {
	window string
	runs   []cronRun
}{
	"closed": {"ss-window --time t --size 5m --closed --agg 'n=sum(n)'", []cronRun{
		{gains: "10:00:10 1\n10:03:00 2\n"},
		{},
		{gains: "10:05:30 10\n10:04:50 4\n"},
		{gains: "10:06:00 20\n", adds: "7\n"},
		{},
		{gains: "10:09:00 3"},
		{gains: "0\n10:11:00 1", adds: "60\n", orLater: true},
		{gains: "00\n"},
		{},
		{gains: "10:16:00 5\n10:22:00 6\n", adds: "100\n5\n"},
	}},
	"closed sessions": {"ss-window --time t --gap 2m --closed --agg 'n=sum(n)'", []cronRun{
		{gains: "10:00:00 1\n"},
		{gains: "10:01:00 2\n"},
		{gains: "10:05:00 1", adds: "3\n", orLater: true},
		{gains: "0\n10:06:00 20\n"},
		{},
		{gains: "10:10:00 1\n", adds: "30\n"},
	}},
	"closed records": {"ss-window --size 2 --closed", []cronRun{
		{gains: "10:00:00 1\n"},
		{gains: "10:00:01 2\n10:00:02 3\n", adds: "1\n2\n"},
		{},
		// Were this window to close on half a line, it would hold a 4 that the log never had.
		{gains: "10:00:03 4"},
		{gains: "0\n", adds: "3\n40\n"},
	}},
	"alert": {"ss-window --time t --size 1m --lateness 0s --closed --agg 'n=count_if(n > 5)' | ss-window --changes n", []cronRun{
		{gains: "10:00:00 1\n10:01:00 9\n", adds: "0\n"},
		{gains: "10:02:00 9\n", adds: "1\n"},
		{gains: "10:03:00 1\n"},
		{},
		{gains: "10:04:00 1", adds: "0\n", orLater: true},
		{gains: "0\n"},
		{gains: "10:05:00 1\n", adds: "1\n"},
	}},
	"first": {"ss-window --first --key n", []cronRun{
		{gains: "10:00:00 1\n10:00:01 2\n10:00:02 1\n", adds: "1\n2\n"},
		{},
		{gains: "10:00:03 2\n10:00:04 3\n", adds: "3\n"},
		{gains: "10:00:05 3\n10:00:06 1\n"},
	}},
}

// None of these tails can take back what it was given, but for the file.
var cronTails = map[string]string{
	"file":    "ss-sink -r --fields n got",
	"stdout":  "ss-sink -r --fields n >>got",
	"command": `ss-shell --handfuls -- sh -c 'sed -E "s/.*[ :]([0-9]+)}?/\1/" >>got' | ss-sink --to null`,
	"queue":   "ss-route --sources forever -o ss:alerts",
}

var timeOfDay = regexp.MustCompile(`\d\d:\d\d:\d\d`)

func TestCronJobGivesEachLineOnce(t *testing.T) {
	for name, job := range cronJobs {
		for tailName, tail := range cronTails {
			t.Run(name+"/"+tailName, func(t *testing.T) {
				t.Parallel()
				box := New(t)
				if tailName == "queue" {
					box.Expect(0, "ss-hub -d")
					box.Start("ss-route -i ss:alerts | " + cronTails["stdout"])
				}
				want := ""
				for i, run := range job.runs {
					box.Append("log", timeOfDay.ReplaceAllString(run.gains, "2026-03-01T$0"))
					box.Expect(0, "ss-source --columns t:time,n:int --state state log | "+job.window+" | "+tail)
					before := want
					want += run.adds
					if tailName == "queue" && !run.orLater {
						Eventually(t, "the queue's reader", func() bool { return len(box.Read("got")) >= len(want) })
					}
					got := box.Read("got")
					if got != want && (!run.orLater || got != before) {
						t.Fatalf("after run %d, which read %q, all runs have given %q; want %q", i+1, run.gains, got, want)
					}
				}
			})
		}
	}
}
