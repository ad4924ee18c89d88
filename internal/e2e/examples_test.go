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

func exampleHeader(script []byte, name string) string {
	if m := regexp.MustCompile(`(?m)^# ` + name + `: (.+)$`).FindSubmatch(script); m != nil {
		return string(m[1])
	}
	return ""
}
