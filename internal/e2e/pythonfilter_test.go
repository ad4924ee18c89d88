package e2e

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"shellstreaming/internal/frame"
)

// These tests check ss-frame(5) from outside. They read the stream that the page shows in hex, and
// run examples/frame_grep.py, which follows the page and shares no code with the tools.

// streamInManual returns the bytes that start the lines of the page's hex dump.
func streamInManual(t *testing.T) string {
	t.Helper()
	_, dump, _ := strings.Cut(projectText(t, "man/ss-frame.5"), "\n.Sh A SHORT STREAM\n")
	dump, _, _ = strings.Cut(dump, "\n.Ed\n")
	digits := regexp.MustCompile(`(?m)^([0-9a-f]{2} )+`).FindAllString(dump, -1)
	stream, err := hex.DecodeString(strings.ReplaceAll(strings.Join(digits, ""), " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(dump, fmt.Sprintf("These %d bytes", len(stream))) {
		t.Errorf("the page does not say that its stream has %d bytes", len(stream))
	}
	return string(stream)
}

func TestTheManualsHexIsAStream(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("short.ss", streamInManual(t))
	if r := box.Expect(0, `ss-sink -r <short.ss`); r.Stdout != "hi\nyo\n" || r.Stderr != "" {
		t.Error(r)
	}
}

// filterBox has the filter on its PATH, as frame_grep.py.
func filterBox(t *testing.T) *Sandbox {
	t.Parallel()
	Needs(t, "python3")
	box := New(t)
	box.Setenv("PATH", filepath.Join(Root(), "examples")+":"+strings.TrimSpace(box.Output(`echo "$PATH"`)))
	return box
}

// The description of a batch has its place, its window and its flags, so this compares more than the records.
func TestPythonFilterMakesTheBatchesThatSplitMakes(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"lines":                 `seq 1000 | ss-source --batch 5`,
		"no input":              `ss-source </dev/null`,
		"odd line ends":         `printf '7\r8\n\n8\r\n7\r\n\xff7' | ss-source`,
		"every checksum length": `for n in $(seq 70); do printf '%0*d\n' $n 7; done | ss-source --batch 1`,
		"a table of lengths":    `{ printf '7\n%0200d\0' 1; seq 100 | tr '\n' '\0'; } | ss-source -z --batch 5`,
		"records of two lines":  `seq 1000 | ss-source --record-lines 2`,
		"a change of header":    `printf 'a,b\n7,1\n2,3\nb,a\n7,4\n' | ss-source --format csv`,
		"keyed windows":         `seq 99 | ss-source --pattern '(?P<last>.)$' | ss-window --key last --size 3`,
		"a window in parts":     `for to in 8 7 8; do seq -f %0999g 1100 | tr 7 $to; done | ss-source | ss-window --size 9999`,
		"a branch":              `seq 100 | ss-source | ss-route --key line -o - -o /dev/null`,
		"two streams":           `seq 10 | ss-source; seq 70 80 | ss-source --columns n:int`,
	} {
		t.Run(name, func(t *testing.T) {
			box := filterBox(t)
			box.Expect(0, `{ `+source+`; } >in.ss`)
			box.Expect(0, `set -e
				frame_grep.py 7 <in.ss >got.ss
				ss-split --if 'line =~ "7"' <in.ss >want.ss
				cmp <(ss-sink <got.ss) <(ss-sink <want.ss)
				ss-sink --frames <got.ss | grep -v '"frame":"header"' >got
				ss-sink --frames <want.ss | grep -v '"frame":"header"' | diff - got`)
		})
	}
}

func TestPythonFilterLeavesLineNumbersTrue(t *testing.T) {
	box := filterBox(t)
	box.Write("in", "a\nb\n")
	const sink = ` | ss-split --if 'line / 2 > 0' | ss-sink`
	wantMessage(t, box.Expect(1, `ss-source in | frame_grep.py .`+sink), "in:2:")
	wantMessage(t, box.Expect(1, `ss-source in | frame_grep.py b`+sink), "in, line 1 or later")
}

// Notes pass the filter in both runs: the open window on its way to the state file, and
// then the sink's note on its way back from there.
func TestPythonFilterResumesUnderState(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			box := filterBox(t)
			box.Expect(0, `seq 5000 >in`)
			const stages = ` in | ss-window --size 7 | frame_grep.py '[13579]$' | ss-shell -c 'paste -sd+' | ss-sink `
			job := box.Start(`ss-source --state state --rate 20` + stages + `got`)
			box.Await(`grep -qs 15+17 got`)
			job.Signal(sig)
			job.Expect(128 + int(sig))
			box.Expect(0, `set -e
				ss-source --state state -n 500`+stages+`got
				ss-source -n 500`+stages+`want
				cmp got want`)
			wantMessage(t, box.Expect(3, `ss-source --state state in | ss-window --size 7 | ss-shell -c 'paste -sd+' | ss-sink got`), "frame_grep.py")
		})
	}
}

func TestPythonFilterOutlivesASignalToTheJob(t *testing.T) {
	box := filterBox(t)
	box.Write("in", "1\n2\nno\n3\n")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		// Only the stream's end can close the second window.
		job := box.Start(`trap : INT TERM; ss-source -f in | frame_grep.py '[0-9]' | ss-window --size 2 | ss-sink -r`)
		job.AwaitStdout("2\n")
		job.Signal(sig)
		if r := job.Expect(0); r.Stdout != "1\n2\n3\n" || r.Stderr != "" {
			t.Errorf("%v: %s", sig, r)
		}
	}
}

func TestPythonFilterLetsCtrlCStopAScript(t *testing.T) {
	box := filterBox(t)
	job := box.Start(`seq 100000 >in; ss-source --rate 100 in | frame_grep.py 7 | ss-sink -r; echo went on`)
	job.AwaitStdout("17\n")
	job.Signal(syscall.SIGINT)
	if r := job.Expect(130); strings.Contains(r.Stdout, "went on") || r.Stderr != "" {
		t.Error(r)
	}
}

func TestPythonFilterWorksBetweenQueues(t *testing.T) {
	Needs(t, "python3")
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `seq 2000 >in; ss-source --batch 5 in | ss-route -o ${Q}work`)
		const worker = `ss-route -i ${Q}work | "$ROOT/examples/frame_grep.py" %s | ss-route -o ${Q}done`
		// A worker's own trouble loses no batch.
		box.Expect(3, fmt.Sprintf(worker, `'('`))
		good := fmt.Sprintf(worker, "77")
		queueExpectAll(box.Start(good), box.Start(good), box.Start(`ss-route -i ${Q}done --ordered | ss-sink -r >out`))
		box.Expect(0, `grep 77 in | cmp - out`)
	})
}

// Where the frames of the manual's stream start.
const (
	manualHeaderAt = 8
	manualBatchAt  = 53
	manualEndAt    = 87
)

func frameText(kind frame.Kind, payload string) string {
	return string(frame.Append(nil, kind, []byte(payload)))
}

func TestPythonFilterSkipsWhatALaterVersionAdds(t *testing.T) {
	box := filterBox(t)
	stream := streamInManual(t)
	unknown, stopping := frameText(200, "unknown"), frameText(frame.KindStopping, "")
	const place, unknownField = "\x01\x06\x07\x07\x00\x00\x00\x02", "\x63\x07unknown"
	box.Write("in.ss", stream[:manualHeaderAt-1]+"\x09"+unknown+
		frameText(frame.KindHeader, `{"format":{"syntax":"lines"},"novelty":1}`)+
		frameText(frame.KindBatch, place+unknownField+"\x03\x01\x01\x00hi\nyo\n")+unknown+stopping+
		frameText(frame.KindBatch, place+"\x00yoyo\n")+stream[manualEndAt:])
	if r := box.Expect(0, `frame_grep.py yo <in.ss | tee out.ss | ss-sink -r`); r.Stdout != "yo\nyoyo\n" {
		t.Error(r)
	}
	if out := box.Read("out.ss"); strings.Contains(out, "unknown") || !strings.Contains(out, "novelty") || !strings.Contains(out, stopping) {
		t.Errorf("want the header's new key and the stopping frame, and nothing unknown: %q", out)
	}
}

func TestPythonFilterPassesNoBadInputForGood(t *testing.T) {
	t.Parallel()
	stream := streamInManual(t)
	flip := func(at int) string { return stream[:at] + string([]byte{stream[at] ^ 1}) + stream[at+1:] }
	withBatch := func(text string) string { return stream[:manualBatchAt] + text + stream[manualEndAt:] }
	const place = "\x01\x06\x07\x07\x00\x00\x00\x02"
	hugeStart := string(frame.Append(nil, frame.KindBatch, make([]byte, frame.DefaultMaxRecord+frame.Slack+1))[:frame.HeadSize])
	for name, c := range map[string]struct{ input, says string }{
		"nothing":             {"", "empty"},
		"text":                {"hello, world\n", "not frames"},
		"text after the end":  {stream + "hello, world\n", "not frames"},
		"another version":     {flip(manualHeaderAt - 2), "version"},
		"no end":              {stream[:manualEndAt], "cut short"},
		"half a frame":        {stream[:manualEndAt-1], "cut short"},
		"half a batch":        {stream[:manualBatchAt] + frameText(frame.KindBatch, place+"\x03\x01\x01\x00hi\n"), "cut short"},
		"half a later stream": {stream + stream[:manualBatchAt], "cut short"},
		"a wrong length":      {flip(manualBatchAt + 7), "damaged"},
		"a wrong record":      {flip(manualEndAt - 2), "damaged"},
		"a wrong table":       {withBatch(frameText(frame.KindBatch, place+"\x0e\x01\x02\x00hi\n")), "damaged"},
		"a broken header":     {withBatch(frameText(frame.KindHeader, "{")), "damaged"},
		"too large a frame":   {withBatch(hugeStart), "size limit"},
		"a raised limit":      {withBatch(frameText(frame.KindHeader, `{"max_record":100000000}`) + hugeStart), "cut short"},
		"an unknown kind":     {withBatch(frameText(6, "")), "kind 6"},
		"a failed end":        {stream[:manualEndAt] + frameText(frame.KindEnd, `{"status":"failed","message":"disk on fire"}`) + stream, "disk on fire"},
	} {
		t.Run(name, func(t *testing.T) {
			box := filterBox(t)
			box.Write("in.ss", c.input)
			box.Expect(3, `frame_grep.py . <in.ss >out.ss`)
			wantMessage(t, box.Expect(3, `ss-sink <out.ss`), "failed upstream", c.says)
		})
	}
}

func TestPythonFilterFailsAndStopsAsTheToolsDo(t *testing.T) {
	box := filterBox(t)
	box.Expect(2, `frame_grep.py '(' >out.ss`)
	wantMessage(t, box.Expect(3, `ss-sink <out.ss`), "failed upstream: frame_grep.py: bad regular expression")
	if r := box.Expect(141, `ss-source --gen seq | frame_grep.py 7 | ss-sink -r | head -n 1`); r.Stdout != "7\n" || r.Stderr != "" {
		t.Error(r)
	}
}
