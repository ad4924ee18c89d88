package e2e

import (
	"strings"
	"testing"
)

func TestALiveLookupFollowsItsFile(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("owners.csv", "host,owner\na,kim\nb,lee\n")
	job := box.Start(`ss-source | ss-split --lookup owners.csv --on line=host --fields owner | ss-sink -r`)
	job.Send("a\n")
	job.AwaitStdout("kim")

	box.Write("owners.csv", "host,owner\na,ash\na,bo\n")
	Eventually(t, "the warning", func() bool {
		job.Send("b\n")
		return strings.Contains(job.Stderr(), "lines 2 and 3")
	})
	box.Expect(0, `printf 'host,owner\na,max\n' > new.csv && mv new.csv owners.csv`)
	Eventually(t, "the new table", func() bool {
		job.Send("a\n")
		return strings.Contains(job.Stdout(), "max")
	})
	job.CloseStdin()
	if r := job.Expect(0); strings.Contains(r.Stdout, "ash") || strings.Contains(r.Stdout, "null") {
		t.Errorf("the broken table was used; %s", r)
	}
}

func TestALiveParseThatFitsNothingSaysSo(t *testing.T) {
	t.Parallel()
	job := New(t).Start(`ss-source | ss-split --parse line --format json | ss-sink`)
	job.Send("plain\n")
	job.AwaitStderr("so far, no record fits --parse line")
	job.CloseStdin()
	if r := job.Expect(0); strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want one warning; %s", r)
	}
}
