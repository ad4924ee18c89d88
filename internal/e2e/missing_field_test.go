package e2e

import (
	"strings"
	"syscall"
	"testing"
)

// fieldUsers are all the ways to name a field behind a source. $F is the name.
var fieldUsers = []string{
	`--type $F:int | ss-sink -r`,
	`--type $F:int | ss-sink`,
	`| ss-split --if "a == 1 || $F > 1" | ss-sink`,
	`| ss-window --size 2 --key $F | ss-sink`,
	`| ss-window --size 2 --sort $F | ss-sink`,
	`| ss-route --key $F -o /dev/null -o - | ss-sink`,
	`| ss-shell --send $F -- cat | ss-sink`,
	`| ss-shell --send a,$F --send-as json -- cat | ss-sink`,
	`| ss-shell --each --keep $F -- echo | ss-sink`,
	`| ss-shell --send-as json --format jsonl --type $F:int -- cat | ss-sink`,
	`| ss-sink -r --fields $F`,
	`| ss-sink --to csv --fields a,$F`,
}

func TestAFieldThatNoRecordHadIsNamedOnce(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("jsonl", `{"a":1}`+"\n"+`{"a":1,"rare":2,"blank":null}`+"\n")
	box.Write("logfmt", "a=1\na=1 rare=2 blank=\n")
	for _, source := range []string{"ss-source --format jsonl jsonl ", "ss-source --format logfmt logfmt "} {
		for _, user := range fieldUsers {
			if r := box.Expect(0, "F=staus; "+source+user); strings.Count(r.Stderr, `no record had a field "staus"`) != 1 {
				t.Errorf("%s%s: %s", source, user, r)
			}
			if r := box.Expect(0, "for F in rare blank; do "+source+user+" || exit; done"); r.Stderr != "" {
				t.Errorf("%s%s: %s", source, user, r)
			}
		}
	}
}

func TestNoFieldIsMissingFromNoRecordsOrFromOneInputOfTwo(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("table", "n\n1\n")
	box.Write("objects", `{"a":1}`+"\n")
	r := box.Expect(0, `ss-source --format jsonl /dev/null | ss-split --if 'n > 1' | ss-sink &&
		cat <(ss-source --format csv table) <(ss-source --format jsonl objects) | ss-split --if 'n == 1' | ss-sink -r`)
	if r.Stderr != "" || r.Stdout != "n\n1\n" {
		t.Error(r)
	}
}

func TestAMissingFieldIsNamedWhileTheInputIsLive(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("log", `{"status":500}`+"\n")
	job := box.Start(`ss-source -f --format jsonl log | ss-split --if 'staus >= 500' | ss-sink`)
	job.AwaitStderr(`so far, no record had a field "staus"`)
	box.Signal("ss-source", syscall.SIGTERM)
	job.Expect(0)
}

func TestATypedFieldThatACommandDropsIsNotMissing(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("in", `{"a":1,"b":2}`+"\n")
	for _, options := range []string{"--format same", "--format jsonl", "--send-as json --format jsonl"} {
		r := box.Expect(0, `ss-source --format jsonl --type b:int in | ss-shell `+options+` -- sed 's/,"b":2//' | ss-sink`)
		if r.Stderr != "" {
			t.Errorf("%s: %s", options, r)
		}
	}
}
