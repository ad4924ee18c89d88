package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are for whose fault a failure is: a batch's, a window's, or the worker's own.

// onStrictQueues is onQueues where two tries are enough to give up on a batch, which saves many restarts.
func onStrictQueues(t *testing.T, test func(t *testing.T, box *Sandbox)) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		box.Setenv("SS_NATS_MAX_DELIVERIES", "2")
		box.Expect(0, `[ $Q != ss: ] || { ss-hub stop && ss-hub -d --max-deliveries 2; }`)
		test(t, box)
	})
}

// restarts runs a worker again and again, as a supervisor would, until it is told
// that the queue has given up on something. That is the only way for it to end.
func restarts(worker string) string {
	return fmt.Sprintf(`for try in {1..30}; do { %s; } 2>errors; grep -q 'gave up' errors && exit 0; done; cat errors >&2; exit 99`, worker)
}

// sumUnless sums its lines, and fails if one matches the awk condition.
func sumUnless(condition string) string {
	return fmt.Sprintf(`awk '%s { bad = 1 } { n += $1 } END { if (bad) exit 9; print n }'`, condition)
}

func TestQueueGivesUpOnAWindow(t *testing.T) {
	for name, c := range map[string]struct {
		source, window, bad string
		// want and dead print the right sums, and the records of the dead windows.
		want, dead string
	}{
		"of several batches": {"--batch 3", "--size 10", "$1 == 23", "echo 55 155 355 215", "seq 21 30"},
		"within one batch":   {"--batch 100", "--size 10", "$1 == 23", "echo 55 155 355 215", "seq 21 30"},
		"that is a batch":    {"--batch 10", "--size 10", "$1 == 23", "echo 55 155 355 215", "seq 21 30"},
		"the first":          {"--batch 4", "--size 10", "$1 == 1", "echo 155 255 355 215", "seq 10"},
		"that the end shuts": {"--batch 4", "--size 10", "$1 == 41", "echo 55 155 255 355", "seq 41 45"},
		"by arrival":         {"--batch 4", "--size 1000d", "$1 == 41", "true", "seq 45"},
		"sliding": {
			"--batch 4 --columns t:time", "--time t --size 40s --slide 10s", "$1 == 5",
			"echo 990 845 600 255", "seq 9; seq 19; seq 29; seq 39",
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStrictQueues(t, func(t *testing.T, box *Sandbox) {
				box.Expect(0, "seq 45 | ss-source "+c.source+" | ss-route -o ${Q}work")
				box.Expect(0, restarts(`ss-route -i ${Q}work | ss-window `+c.window+` | ss-shell -- `+sumUnless(c.bad)+` | ss-sink -r out; echo $? >status`))
				if got, want := strings.Fields(box.Read("out")), strings.Fields(box.Output(c.want)); fmt.Sprint(got) != fmt.Sprint(want) || box.Read("status") != "1\n" {
					t.Errorf("got %v and status %s, want %v and 1", got, box.Read("status"), want)
				}
				if got, want := box.Output(`ss-route -i ${Q}work.dead | ss-sink -r`), box.Output(c.dead); got != want {
					t.Errorf("the dead queue has %q, want %q", got, want)
				}
			})
		})
	}
}

func TestQueueGivesUpOnOneKeyOfALargeWindow(t *testing.T) {
	onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `seq 12000 | awk '{ printf "%d,%d,%0300d\n", $1, $1 % 3, 0 }' >in
			ss-source --format csv --columns n:int,k,pad in | ss-route -o ${Q}work`)
		box.Expect(0, restarts(`ss-route -i ${Q}work | ss-window --key k | ss-shell --send n -- cat | ss-shell -- `+sumUnless("$1 == 5")+` | ss-sink -r out`))
		box.Expect(0, `sort out | cmp - <(awk -F, '$2 != 2 { n[$2] += $1 } END { for (k in n) print n[k] }' in | sort)`)
		box.Expect(0, `ss-route -i ${Q}work.dead | ss-sink -r | cmp - <(awk -F, '$2 == 2' in)`)
	})
}

// The daemon has many windows in hand when it dies, and has confirmed none of them.
func TestQueueGivesUpOnTheWindowThatKillsADaemon(t *testing.T) {
	onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `seq 300 | ss-source --batch 300 | ss-route -o ${Q}work`)
		box.Expect(0, restarts(`ss-route -i ${Q}work | ss-window --size 5 |
			ss-shell --daemon -c 'while read -r n; do [ $n != 222 ] || exit 9; echo $n; done' | ss-sink -r out`))
		box.Expect(0, `ss-route -i ${Q}work.dead | ss-sink -r | cmp - <(seq 221 225)`)
		box.Expect(0, `{ seq 220; seq 226 300; } | cmp - out`)
	})
}

// A merge takes no notes, so the window is made anew from its batches at every try.
func TestQueueGivesUpOnAWindowAfterAMerge(t *testing.T) {
	onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `for n in 1 2; do seq $n 2 29 | ss-source --batch 4 --columns t:time | ss-route -o ${Q}q$n; done`)
		box.Expect(0, restarts(`ss-route -i ${Q}q1 -i ${Q}q2 | ss-window --time t --size 10s | ss-shell -- `+sumUnless("$1 == 13")+` | ss-sink -r >>out`))
		box.Expect(0, `for n in 1 2; do ss-route -i ${Q}q$n.dead | ss-sink -r; done | sort -nu | cmp - <(seq 10 19)`)
		box.Expect(0, `sort -nu out | cmp - <(printf '45\n245\n')`)
	})
}

// Each worker numbers its windows for itself, so the same bounds mean other records elsewhere.
func TestQueuePoolBuriesNoInnocentWindow(t *testing.T) {
	onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `seq 200 | ss-source --batch 10 | ss-route -o ${Q}work`)
		worker := restarts(`ss-route -i ${Q}work | ss-window --size 10 | ss-shell -- awk '$1 == 55 { exit 9 } 1' | ss-sink -r >>out`)
		queueExpectAll(box.Start(strings.ReplaceAll(worker, "errors", "errors1")), box.Start(strings.ReplaceAll(worker, "errors", "errors2")))
		box.Expect(0, `ss-route -i ${Q}work.dead | ss-sink -r | cmp - <(seq 51 60)`)
		box.Expect(0, `sort -nu out | cmp - <(seq 50; seq 61 200)`)
	})
}

func TestQueueBlamesNoBatchForAWorkersOwnTrouble(t *testing.T) {
	const read = `ss-route -i ${Q}work | `
	for name, worker := range map[string]string{
		"a full disk":          read + `ss-sink /dev/full`,
		"a full disk later on": read + `ss-shell -- cat | ss-sink >/dev/full`,
		"a full rejects file":  read + `ss-shell --rejects /dev/full -c 'cat; exit 9' | ss-sink`,
		"a side output":        read + `ss-split --copy -o 'exec:ss-sink >/dev/full' -o - | ss-sink`,
		"a closed stdout":      read + `{ until [ -e closed ]; do sleep 0.01; done; ss-sink; } | { exec <&-; touch closed; }`,
		"a missing program":    read + `ss-shell -c 'cat | no-such-program' | ss-sink`,
		"a syntax error":       read + `ss-window --size 1 | ss-shell -- awk '{ print $1' | ss-sink`,
		"a late typo":          read + `ss-shell -c 'sort | uniq --no-such-option' | ss-sink`,
		"an ended next queue":  `ss-source </dev/null | ss-route -o ${Q}next; ` + read + `ss-route -o ${Q}next`,
	} {
		t.Run(name, func(t *testing.T) {
			onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
				box.Expect(0, `seq 4 | ss-source --batch 1 | ss-route -o ${Q}work`)
				box.Expect(0, fmt.Sprintf(`for try in {1..10}; do rm -f closed; if { %s; }; then exit 1; fi; done`, worker))
				box.Expect(0, read+`ss-sink -r | sort -n | cmp - <(seq 4)`)
			})
		})
	}
}

func TestQueueGivesUpOnBatchesOnceOthersPass(t *testing.T) {
	for name, worker := range map[string]string{
		"a command": `ss-shell -- awk '$1 < 4 { exit 9 } 1'`,
		"a daemon":  `ss-shell --daemon -c 'while read -r n; do [ $n -ge 4 ] || exit 9; echo $n; done'`,
		"strict":    `ss-shell --strict --columns n:int -- sed 's/^[123]$/x/'`,
	} {
		t.Run(name, func(t *testing.T) {
			onStrictQueues(t, func(_ *testing.T, box *Sandbox) {
				box.Expect(0, `seq 6 | ss-source --batch 1 | ss-route -o ${Q}work`)
				box.Expect(0, restarts(`ss-route -i ${Q}work | `+worker+` | ss-sink -r out`))
				box.Expect(0, `seq 4 6 | cmp - out`)
				box.Expect(0, `ss-route -i ${Q}work.dead | ss-sink -r | sort | cmp - <(seq 3)`)
			})
		})
	}
}

func TestQueueNamesTheWorkersLastError(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		status := `case $Q in ss:) ss-hub status ;; *) ss-route --nats-list $Q ;; esac`
		box.Expect(0, `seq 3 | ss-source | ss-route -o ${Q}work`)
		box.Start(`ss-route -i ${Q}middle | ss-route -o ${Q}done`)
		reader := box.Start(`ss-route -i ${Q}done --ordered | ss-sink -r`)
		box.Run(`ss-route -i ${Q}work | ss-shell -- no-such-program | ss-route -o ${Q}middle`)
		box.Await(status + ` | grep 'middle .*waits for.*no-such-program'`)
		reader.AwaitStderr("no-such-program")

		box.Run(`ss-route -i ${Q}work | ss-shell -- awk '{ print' | ss-sink`)
		box.Await(status + ` | grep 'work .*a reader failed.*awk failed'`)

		box.Expect(0, `ss-route -i ${Q}work | ss-route -o ${Q}middle`)
		if got := reader.Expect(0).Stdout; got != "1\n2\n3\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestQueueJobThatRunsTwiceFails(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		const (
			worker = `ss-route -i ${Q}work | ss-shell -- rev | ss-route -o ${Q}done`
			sink   = `ss-route -i ${Q}done --ordered | ss-sink -r out; exit ${PIPESTATUS[0]}`
		)
		box.Expect(0, `seq 10 12 | ss-source | ss-route -o ${Q}work && `+worker)
		box.Expect(0, sink)
		box.Expect(0, worker)
		for _, late := range []string{sink, `ss-route --ordered -i ${Q}done -i ${Q}work >/dev/null`} {
			if r := box.Expect(1, late); !strings.Contains(r.Stderr, "SS_JOB") {
				t.Errorf("%s: %v", late, r)
			}
		}
		box.Expect(0, `seq 10 12 | rev | cmp - out`)

		// An empty queue ends before any reader has come.
		box.Expect(0, `ss-source </dev/null | ss-route -o ${Q}empty && ss-route -i ${Q}empty --ordered | ss-sink`)
		box.Expect(0, `ss-route -i ${Q}empty.dead --ordered | ss-sink`)
	})
}
