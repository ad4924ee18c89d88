package e2e

import "testing"

// TestSplitCopiesAgreeWithAwk runs the example on a log of several days.
func TestSplitCopiesAgreeWithAwk(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Expect(0, `for day in 17 18 19; do sed "s|\[17/|[$day/|" "$ROOT/examples/data/access.log" | head -n "${day}0"; done >log
		"$ROOT/examples/days-and-statuses.sh" log`)
	for ours, theirs := range map[string]string{
		`tail -n +2 days.csv | cut -d, -f1,3 | sed 's/2025-05-//; s/T.*,/,/'`: `awk '{ n[substr($4, 2, 2)]++ } END { for (k in n) print k "," n[k] }' log | sort`,
		`tail -n +2 statuses.csv`: `awk '{ n[$9]++ } END { for (k in n) print k "," n[k] }' log | sort`,
	} {
		if got, want := box.Output(ours), box.Output(theirs); got != want || len(want) < 20 {
			t.Errorf("%s gave\n%s\nand awk\n%s", ours, got, want)
		}
	}
}
