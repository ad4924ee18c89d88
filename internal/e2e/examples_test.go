package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var updateExamples = flag.Bool("update", false, "write what each example prints to its .out file")

func TestExamples(t *testing.T) {
	t.Parallel()
	scripts, _ := filepath.Glob(filepath.Join(Root(), "examples", "*.sh"))
	for _, script := range scripts {
		stem := strings.TrimSuffix(script, ".sh")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Setenv("EXAMPLE", script)
			text, err := os.ReadFile(script)
			box.check(err)
			if test := exampleHeader(text, "Test"); test != "" {
				box.Expect(0, `grep -rq '^func `+test+`(' "$ROOT/internal"`)
				return
			}
			Needs(t, strings.Fields(exampleHeader(text, "Needs"))...)
			got := box.Expect(0, `bash "$EXAMPLE"`)
			if *updateExamples {
				box.check(os.WriteFile(stem+".out", []byte(got.Stdout), 0o644))
			}
			want, err := os.ReadFile(stem + ".out")
			box.check(err)
			if got.Stdout != string(want) {
				t.Errorf("%s[want]\n%s", got, want)
			}
		})
	}
}

// The example keeps quiet about a healthy start. That must not hide an outage that is already on.
func TestExampleAlertStartsInAnOutage(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Expect(0, `printf '192.0.2.7 - - [17/May/2025:10:%s +0000] "GET / HTTP/1.1" 503 0\n' 00:0{1..5} 01:30 >log`)
	const check = `"$ROOT/examples/error-alert-from-cron.sh" log state`
	for run, want := range []string{`{"time":"2025-05-17T10:01:00Z","alert":"firing","errors":5}` + "\n", ""} {
		if got := box.Expect(0, check); got.Stdout != want {
			t.Errorf("run %d: %s[want]\n%s", run+1, got, want)
		}
	}
}

func exampleHeader(script []byte, name string) string {
	if m := regexp.MustCompile(`(?m)^# ` + name + `: (.+)$`).FindSubmatch(script); m != nil {
		return string(m[1])
	}
	return ""
}
