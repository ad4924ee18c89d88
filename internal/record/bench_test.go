package record

import (
	"strings"
	"testing"
)

// example is a typical record of a format, and a field late in it.
type example struct {
	format      *Format
	line, field string
}

func samples(t testing.TB) map[string]example {
	const agent = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
	csv := Spec{Syntax: SyntaxCSV, Sep: ",", Columns: []string{"host", "time", "method", "path", "status", "bytes", "agent"}}
	const access = `192.0.2.17 - - [04/Mar/2026:10:05:03 +0000] "GET /articles/2026/streams.html HTTP/1.1" 200 20302 "https://example.org/articles/" "` + agent + "\"\n"
	return map[string]example{
		"clf":   {mustFormat(t, Spec{Syntax: SyntaxCLF}), access, "status"},
		"nginx": {mustFormat(t, Spec{Syntax: SyntaxCLF, LogFormat: nginxCombined}), access, "status"},
		"csv":   {mustFormat(t, csv), "192.0.2.17,2026-03-04T10:05:03Z,GET,/articles/2026/streams.html,200,20302," + agent + "\n", "status"},
		"jsonl": {
			JSONL(),
			`{"host":"192.0.2.17","time":"2026-03-04T10:05:03Z","method":"GET","path":"/articles/2026/streams.html","status":200,"bytes":20302,"agent":"` + agent + "\"}\n", "status",
		},
		"syslog": {mustFormat(t, Spec{Syntax: SyntaxSyslog, Zone: "Europe/Berlin"}), "Mar  4 10:05:03 web sshd[812]: Accepted publickey for deploy from 192.0.2.17\n", "time"},
		"logfmt": {mustFormat(t, Spec{Syntax: SyntaxLogfmt}), `time=2026-03-04T10:05:03Z level=info msg="request done" path=/articles status=200` + "\n", "status"},
	}
}

func eachSample(b *testing.B, run func(*testing.B, example)) {
	for name, s := range samples(b) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(s.line)))
			run(b, s)
		})
	}
}

func BenchmarkCut(b *testing.B) {
	eachSample(b, func(b *testing.B, s example) {
		const lines = 1000
		text, c := []byte(strings.Repeat(s.line, lines)), NewCutter(s.format, 0)
		for range b.N/lines + 1 {
			if p, err := c.Cut(text, More); err != nil || p.Records.Count != lines {
				b.Fatal(p.Rejects, err)
			}
		}
	})
}

func BenchmarkField(b *testing.B) {
	eachSample(b, func(b *testing.B, s example) {
		x, err := s.format.Fields(s.field)
		for rec := []byte(s.line); err == nil && b.Loop(); {
			_, err = x.Read(rec, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
}

func benchmarkEncoder(b *testing.B, to Notation) {
	eachSample(b, func(b *testing.B, s example) {
		var out []byte
		e := NewEncoder(EncoderOptions{To: to, Guard: true})
		err := e.SetFormat(s.format)
		for rec := []byte(s.line); err == nil && b.Loop(); {
			out, err = e.Append(out[:0], rec, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
}

func BenchmarkToJSON(b *testing.B) { benchmarkEncoder(b, ToJSON) }

func BenchmarkToCSV(b *testing.B) { benchmarkEncoder(b, ToCSV) }
