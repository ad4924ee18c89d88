package e2e

import (
	"strings"
	"testing"
)

func TestAFatalErrorShowsOnceOnASharedStderr(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("in", "1\n")
	for _, c := range []struct {
		script, message string
		status          int
	}{
		{`ss-source nowhere | ss-split --if true | ss-window --size 2 | ss-sink`, "nowhere", 3},
		{`ss-source $'no\xffwhere' | ss-sink`, "where", 3},
		{`ss-source --typo | ss-shell -- cat | ss-sink`, "--typo", 3},
		{`ss-source in | ss-split --if 'typo > 1' | ss-route | ss-sink`, "typo", 3},
		{`ss-source in | ss-shell -- no-such-program | ss-route | ss-sink`, "no-such-program", 3},
		{`ss-source nowhere | ss-route --all -o 'exec:ss-sink a' -o 'exec:ss-sink b' -o - | ss-sink`, "nowhere", 3},
		{`ss-route -i 'exec:ss-source nowhere' -i 'exec:ss-source in' | ss-sink`, "nowhere", 3},
		{`ss-source in | ss-route --all -o 'exec:ss-sink >/dev/null; exit 7' -o - | ss-sink`, "status 7", 1},
		{`echo text | ss-route | ss-sink`, "not frames", 3},
	} {
		r := box.Run("set +o pipefail; " + c.script)
		if strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, c.message) || r.Status != c.status {
			t.Errorf("%s: %s", c.script, r)
		}
	}
}

func TestAFatalErrorShowsInTheLastToolWhereItWouldBeMissed(t *testing.T) {
	t.Parallel()
	box := New(t)
	for _, script := range []string{
		`ss-source nowhere 2>log | ss-route | ss-sink`,
		`ss-source nowhere 2>/dev/null | ss-sink`,
		`ss-source nowhere | ss-sink 2>log; cat log >&2`,
		`ss-source nowhere >frames; cat frames | ss-sink`,
		`ss-source nowhere | cat >frames; ss-sink <frames`,
	} {
		wantMessage(t, box.Run(script), "ss-sink: failed upstream: ss-source: nowhere")
	}
}

func TestAnEarlyErrorPutsNoFramesAmongText(t *testing.T) {
	t.Parallel()
	box := New(t)
	for _, script := range []string{
		`ss-sink --typo | cat`,
		`ss-hub --typo | cat`,
		`ss-route --typo -o file | cat`,
		`ss-route --nats-list nonsense | cat`,
		`ss-source --typo`,
		`ss-source --typo 2>&1 | grep -av '^ss-source: '`,
	} {
		if r := box.Run(script); r.Status == 0 || r.Stdout != "" {
			t.Errorf("%s: %s", script, r)
		}
	}
}
