package e2e

import "testing"

// The first record's command ends only when the last record's has run, so a pipeline whose other jobs wait for it hangs.
func TestJobsStayBusyBehindASlowRecord(t *testing.T) {
	t.Parallel()
	const (
		work    = `work() { echo $1; touch ran$1; [ $1 != 1 ] || until [ -e ran200 ]; do sleep 0.02; done; }; `
		each    = `ss-shell --each -j 8 -c '` + work + `work $1'`
		handful = `ss-shell -j 8 -c '` + work + `while read -r n; do work $n; done'`
		queue   = `ss-hub -d 2>hub.log; ss-source --batch 1 in -o ss:q; ss-route -i ss:q | `
	)
	for name, script := range map[string]string{
		"state each":     `ss-source --state s in | ` + each,
		"state handfuls": `ss-source --state s in | ` + handful,
		"state second":   `ss-source --state s in | ss-shell -- cat | ` + each,
		"queue each":     queue + each,
		"queue handfuls": queue + handful,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Output(`seq 200 >in; ` + script + ` | ss-sink -r out`)
			if got := box.Read("out"); got != box.Read("in") {
				t.Errorf("the output is %q", got)
			}
		})
	}
}
