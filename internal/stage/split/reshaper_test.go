package split_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/split"
	"shellstreaming/internal/stage/split/lookup"
	"shellstreaming/internal/stage/split/reshape"
	"shellstreaming/internal/stream"
)

// harness is the stage and the output of a Reshaper.
type harness struct {
	stream.Sink
	t      *testing.T
	in     stream.Sink
	format *record.Format
	text   []byte
	// last and largest describe the parts that have come out.
	last    frame.Meta
	largest int
}

func (h *harness) Format(header *frame.Header) (*record.Format, error) {
	return record.Parse(header.Format)
}
func (h *harness) RejectRow(r rows.Reject) error { return r.Reason }
func (h *harness) Warn(string)                   {}
func (h *harness) Debug(string)                  {}

func (h *harness) Header(header *frame.Header) (err error) {
	h.format, err = h.Format(header)
	return err
}

func (h *harness) Batch(b *frame.Batch) error {
	h.text, h.last, h.largest = append(h.text, b.Records.Data...), b.Meta, max(h.largest, len(b.Records.Data))
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, f *record.Format, plan reshape.Plan) *harness {
	t.Helper()
	h := &harness{t: t}
	h.in = must(split.NewReshaper(h, split.Config{Plan: plan, Conditions: []*expr.Expr{nil}}).Operator(h))
	if err := h.in.Header(&frame.Header{Format: f.JSON(), Size: 1}); err != nil {
		t.Fatal(err)
	}
	return h
}

// send passes a batch through, and returns what comes out.
func (h *harness) send(b *frame.Batch) []byte {
	h.t.Helper()
	h.text = h.text[:0]
	if err := h.in.Batch(b); err != nil {
		h.t.Fatal(err)
	}
	return h.text
}

func batch(text string) *frame.Batch { return &frame.Batch{Records: frame.Lines([]byte(text))} }

func set(text string) reshape.Step { return reshape.Set(must(expr.ParseAssignments(text))[0]) }

func parse(field string, syntax record.Syntax) reshape.Step {
	return &reshape.Parse{Field: field, Spec: record.Spec{Syntax: syntax}, Unparsed: new(atomic.Int64)}
}

func look(t *testing.T, field, text string) reshape.Step {
	path := filepath.Join(t.TempDir(), "table")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file := must(lookup.Open(lookup.Config{Path: path, Column: "k"}, new(harness), time.Now()))
	return &reshape.Lookup{Field: field, File: file, Unmatched: new(atomic.Int64)}
}

func randomJSON(r *rand.Rand, depth int) string {
	var members []string
	for _, i := range r.Perm(4)[:r.IntN(5)] {
		v := []string{"1", "2", `"x"`, "null", "[1,2]", `"{\"c\":1}"`}[r.IntN(6)]
		if depth > 0 && r.IntN(3) == 0 {
			v = randomJSON(r, depth-1)
		}
		members = append(members, fmt.Sprintf("%q:%s", []string{"a", "b", "c", "a.b"}[i], v))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// One stage finds its fields among the edits of its steps. A row of stages reads them from the text, as all tools do.
func TestStepsGiveWhatOneStageForEachWould(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	written := []string{"x", "y", "x.c", "y.c"}
	parsed := append([]string{"a.c", "b.a"}, written...)
	read := append([]string{"a", "b", "c", "a.b", "c.c", "c_2", "a_2.c"}, parsed...)
	pick := func(names []string) string { return names[r.IntN(len(names))] }
	const table = `{"k":1,"c":{"c":5}}` + "\n" + `{"k":"x","c":2}`
	for range 300 {
		var input strings.Builder
		for range 20 {
			input.WriteString(randomJSON(r, 2) + "\n")
		}
		var steps []reshape.Step
		var told []string
		// Only one stage knows which field has got a number, so no name that is replaced ever gets one.
		for range 4 {
			switch field := pick(read); r.IntN(5) {
			case 0:
				field = pick(parsed)
				steps, told = append(steps, parse(field, record.SyntaxJSONL)), append(told, "parse "+field)
			case 1:
				steps, told = append(steps, look(t, field, table)), append(told, "lookup "+field)
			default:
				text := pick(written) + "=" + field
				steps, told = append(steps, set(text)), append(told, text)
			}
		}
		got := start(t, record.JSONL(), reshape.Plan{Steps: steps}).send(batch(input.String()))
		want, f := []byte(input.String()), record.JSONL()
		for i := range steps {
			h := start(t, f, reshape.Plan{Steps: steps[i : i+1]})
			want, f = h.send(batch(string(want))), h.format
		}
		inputs, wants := strings.Split(input.String(), "\n"), strings.Split(string(want), "\n")
		for i, line := range bytes.Split(bytes.TrimSpace(got), []byte("\n")) {
			if string(line) != wants[i] || !json.Valid(line) {
				t.Fatalf("%q on %s\n got %s\nwant %s", told, inputs[i], line, wants[i])
			}
		}
	}
}

func TestAStampGoesOnOnlyWithItsField(t *testing.T) {
	for _, c := range []struct {
		plan reshape.Plan
		kept bool
	}{
		{reshape.Plan{Steps: []reshape.Step{set("x=t")}, Drop: []string{"y"}}, true},
		{reshape.Plan{Fields: []string{"t"}}, true},
		{reshape.Plan{Steps: []reshape.Step{set("t=1")}}, false},
		{reshape.Plan{Steps: []reshape.Step{parse("x", record.SyntaxLogfmt)}}, false},
		{reshape.Plan{Steps: []reshape.Step{look(t, "x", "k,t\n1,2\n")}}, false},
		{reshape.Plan{Drop: []string{"t"}}, false},
		{reshape.Plan{Fields: []string{"x"}}, false},
	} {
		h := start(t, record.JSONL(), c.plan)
		h.send(&frame.Batch{Meta: frame.Meta{Stamp: frame.Stamp{Field: "t", Time: 1}, Waited: time.Second}})
		if kept := h.last.Stamp != (frame.Stamp{}); kept != c.kept || h.last.Waited != time.Second {
			t.Errorf("%+v gives %+v", c.plan, h.last)
		}
	}
}

func TestABatchThatGrowsGoesOnInParts(t *testing.T) {
	const records, size = 3000, 10000
	h := start(t, record.Lines(), reshape.Plan{Steps: []reshape.Step{look(t, "line", "k,v\n1,"+strings.Repeat("x", size))}})
	b := batch(strings.Repeat("1\n", records))
	b.Line, b.Exact = 1, true
	got := bytes.Count(h.send(b), []byte("\n"))
	if got != records || h.largest > frame.PartSize || !h.last.Exact || h.last.Line < records-frame.PartSize/size {
		t.Errorf("%d records came in parts of up to %d bytes, and the last has %+v", got, h.largest, h.last)
	}
}

func TestRecordsCauseNoAllocation(t *testing.T) {
	const records = 1000
	h := start(t, record.JSONL(), reshape.Plan{
		Steps: []reshape.Step{
			parse("log", record.SyntaxJSONL), parse("msg", record.SyntaxLogfmt), look(t, "n", "k,id\n7,x\n"),
			set("user.name=n*2"), set("copy=user"),
		},
		Drop: []string{"log", "user.secret"},
	})
	b := batch(strings.Repeat(`{"id":1,"log":"{\"msg\":\"n=7\",\"user\":{\"secret\":1}}\n"}`+"\n", records))
	const want = `{"id_2":1,"msg":"n=7","user":{"name":14},"n":"7","id":"x","copy":{"secret":1,"name":14}}`
	if got, _, _ := bytes.Cut(h.send(b), []byte("\n")); string(got) != want {
		t.Fatalf("got %s", got)
	}
	if n := testing.AllocsPerRun(5, func() { h.send(b) }); n > records/20 {
		t.Errorf("%v allocations for %d records", n, records)
	}
}
