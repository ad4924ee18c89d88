package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestAFloodOfRejectsShowsTheFirstFewAndACount(t *testing.T) {
	t.Parallel()
	box := New(t)
	for _, script := range []string{
		`seq 100000 | ss-source --format clf | ss-sink`,
		`seq 100000 | ss-source | ss-shell --format clf -- cat | ss-sink`,
	} {
		r := box.Expect(1, script)
		wantMessage(t, r, ": 1\n", ": 10\n", "100000 records rejected", "check --format", "--rejects FILE")
		if strings.Count(r.Stderr, "\n") > 15 {
			t.Error(r)
		}
	}
	if r := box.Expect(1, `seq 50 | ss-source -v --format clf | ss-sink`); strings.Count(r.Stderr, "ss-source: stdin:") != 50 {
		t.Errorf("-v must show them all; %s", r)
	}
}

func TestTheFormatIsNotBlamedForOtherRejects(t *testing.T) {
	t.Parallel()
	box := New(t)
	for _, script := range []string{
		`{ yes x | head -20; seq 20; } | ss-source --columns n:int | ss-sink`,
		`yes x | head -20 | ss-source | ss-window --time line --size 1s | ss-sink`,
	} {
		r := box.Expect(1, "set +o pipefail; "+script)
		wantMessage(t, r, "20 records rejected")
		if strings.Contains(r.Stderr, "check --format") {
			t.Error(r)
		}
	}
}

func TestALiveJobCountsTheRejectsThatItDoesNotShow(t *testing.T) {
	t.Parallel()
	job := New(t).Start(`ss-source --format clf | ss-sink`)
	job.Send(strings.Repeat("x\n", 500))
	job.AwaitStderr("490 more records rejected (the latest: stdin:500: ")
	job.AwaitStderr("check --format")
	job.CloseStdin()
	wantMessage(t, job.Expect(1), "500 records rejected")
}

func TestRejectsOnAFullDiskAreNotCalledSaved(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		unavailable(t, "/dev/full")
	}
	box := New(t)
	box.Write("in", "1\nx\n")
	for _, script := range []string{
		`ss-source --columns n:int $R in | ss-sink`,
		`ss-source --format clf $R in | ss-sink`,
		`ss-source --columns n:int --state state $R in | ss-sink`,
		`ss-source in | ss-window --time line --size 1s $R | ss-sink`,
		`ss-source in | ss-route --direct line $R -o /dev/null -o - | ss-sink`,
		`ss-source in | ss-shell --each $R -c 'test $1 = 1' | ss-sink`,
		`ss-source in | ss-shell --columns n:int $R -- cat | ss-sink`,
		`ss-source in | ss-shell --daemon --columns n:int $R -- cat | ss-sink`,
		`ss-source in | ss-shell --stream --columns n:int $R -- cat | ss-sink`,
		`ss-source in | ss-sink $R 'out-{$2}'`,
	} {
		r := box.Run(`set +o pipefail; R='--rejects /dev/full'; ` + script)
		wantMessage(t, r, "rejects were not saved", "no space left")
		if r.Status == 0 || strings.Contains(r.Stderr, "saved in") || strings.Contains(r.Stderr, "has them") {
			t.Errorf("%s: %s", script, r)
		}
	}
}
