package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestSinkOpensItsNameAnew(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ state, sink string }{
		{"--state state", "--to csv out/a"},
		{"--state state", "-r 'out/{k}'"},
		{"", "-r out/a"},
		{"", "--to csv 'out/{k}'"},
	} {
		t.Run(c.state+" "+c.sink, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Write("log", "k,n\n")
			job := box.Start("mkdir out; ss-source -f --format csv --type n:int --rejects out/bad " + c.state + " log | ss-sink " + c.sink)
			var row string
			for n, rotate := range []string{
				":",
				"mv out/a out/a.1; mv out/bad out/bad.1",
				"rm out/a out/bad",
				"cp out/a out/a.2; : >out/a; : >out/bad",
				"mv out old",
			} {
				box.Output(rotate)
				row = fmt.Sprintf("a,%d\n", n)
				bad := fmt.Sprint("a,bad", n)
				box.Append("log", bad+"\n"+row)
				job.Await("a row after "+rotate, func() bool { return strings.HasSuffix(box.Read("out/a"), row) })
				sourceWant(t, box.Read("out/a"), "k,n\n"+row)
				if rejects := box.Read("out/bad"); strings.Count(rejects, "\n") != 1 || !strings.Contains(rejects, bad) {
					t.Fatalf("after %s, the rejects are %q", rotate, rejects)
				}
			}
			if r := sourceStop(box, job); r.Status != 0 {
				t.Fatal(r)
			}
			if c.state != "" {
				box.Append("log", "a,9\n")
				box.Output("ss-source --format csv --type n:int --rejects out/bad " + c.state + " log | ss-sink " + c.sink)
				sourceWant(t, box.Read("out/a"), "k,n\n"+row+"a,9\n")
			}
		})
	}
}

func TestARemovedFileOfFramesIsAFailure(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`ss-source -o frames`)
	job.Send("one\n")
	box.Await(`grep -qa one frames && rm frames`)
	job.CloseStdin()
	if r := job.Expect(1); !strings.Contains(r.Stderr, "frames has been removed") {
		t.Error(r)
	}
}
