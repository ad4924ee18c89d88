package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Every tool treats a record that it cannot handle in the same way.
func TestRejectsAreAlikeInEveryTool(t *testing.T) {
	t.Parallel()
	const good1, good2 = "2025-01-01T00:00:01Z", "2025-01-01T00:00:02Z"
	// In each pipeline, %s stands for the options under test. The records end up in "out".
	for _, c := range []struct{ tool, bad, pipeline string }{
		{"ss-source", "bad", `ss-source %s --columns t:time in | ss-sink -r >out`},
		{"ss-window", "bad", `ss-source in | ss-window %s --time line --size 1h | ss-sink -r >out`},
		{"ss-shell", "bad", `ss-source in | ss-shell %s --each -c '[ "$1" != bad ] && echo "$1"' | ss-sink -r >out`},
		{"ss-shell", "bad", `ss-source in | ss-shell %s --columns t:time -- cat | ss-sink -r >out`},
		{"ss-sink", "../bad", `mkdir -p d; ss-source in | ss-sink %s -r 'd/{line}'; s=$?; find d -type f | sort | xargs cat >out; rm -r d; exit $s`},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			run := func(status int, options string) Result {
				t.Helper()
				return box.Expect(status, fmt.Sprintf(c.pipeline, options))
			}
			wantOut := func(want string) {
				t.Helper()
				if got := box.Read("out"); got != want {
					t.Errorf("passed on %q, want %q", got, want)
				}
			}
			box.Write("in", good1+"\n"+c.bad+"\n"+good2+"\n")

			wantMessage(t, run(1, ""), c.tool+": ", c.bad, "--rejects")
			wantOut(good1 + "\n" + good2 + "\n")

			run(0, "--rejects saved")
			wantMessage(t, run(0, "--rejects saved"), "1 ", "saved")
			wantOut(good1 + "\n" + good2 + "\n")
			saved := strings.Split(strings.TrimSpace(box.Read("saved")), "\n")
			var reject struct{ Tool, Reason, Where, Record string }
			box.check(json.Unmarshal([]byte(saved[0]), &reject))
			if len(saved) != 2 || reject.Tool != c.tool || reject.Record != c.bad || reject.Reason == "" || reject.Where == "" {
				t.Errorf("two runs saved %q", saved)
			}

			strict := box.Run(fmt.Sprintf(c.pipeline, "--strict"))
			if strict.Status == 0 || strings.Contains(box.Read("out"), good2) {
				t.Errorf("--strict went on: %q; %s", box.Read("out"), strict)
			}

			box.Write("in", c.bad+"\n"+c.bad+"\n")
			if all := box.Run(fmt.Sprintf(c.pipeline, "--rejects saved")); all.Status == 0 {
				t.Errorf("every record was rejected, yet %s", all)
			}
		})
	}
}

func TestUnsavedRejectsShowInTheLastStatus(t *testing.T) {
	forEachStage(t, middleStages, func(t *testing.T, box *Sandbox, _ string) {
		r := box.Expect(1, `set +o pipefail; printf '1\nbad\n2\n' | ss-source --columns n:int | $STAGE | ss-sink -r`)
		if r.Stdout != "1\n2\n" {
			t.Error(r)
		}
	})
}
