package weblog_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/value"
)

const plainLine = `192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl/8"` + "\n"

// plainLines are lines that the skimmer of clf must not decline.
var plainLines = []string{
	plainLine,
	`2001:db8::7 - ann.lee@example [17/May/2025:23:59:03 +0200] "POST /b HTTP/2.0" 304 - "http://a/" "curl"` + "\n",
	`192.0.2.7 - bo [18/May/2025:11:05:03 -0230] "GET - HTTP/3" 200 123456789012345678 "-" "curl"` + "\r\n",
	`192.0.2.7 - - [17/May/2025:19:05:03 +0200] "HEAD / HTTP/1.0" 200 0 "-" "-"` + "\n",
	`192.0.2.7 - - [17/May/2025:10:05:03 +0200] "-" 408 - "-" "http://b/"` + "\n",
	`192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET /` + strings.Repeat("long/", 14) + ` HTTP/1.1" 200 5 "https://` + strings.Repeat("a.", 33) + `" "b"` + "\n",
	`192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET / HTTP/1.1" 200 51` + "\r\n",
	`example.com:443 192.0.2.7 - ann [17/May/2025:10:05:03 +0200] "GET / HTTP/1.1" 200 51` + "\n",
	`192.0.2.7, 192.0.2.8 - Ann Lee [17/May/2025:10:05:03 +0200] "GET / HTTP/1.1" 200 51` + "\n",
}

// skimmedFormat is a format, with the fields that its skimmer serves.
type skimmedFormat struct {
	*record.Format
	names []string
}

func skimmedFormats(t testing.TB) []skimmedFormat {
	names := strings.Fields("host user time method path protocol status bytes")
	logFormat := func(text string) *record.Format {
		return recordtest.Format(t, record.Spec{Syntax: record.SyntaxCLF, LogFormat: text})
	}
	typed := record.Spec{Syntax: record.SyntaxCLF, Types: recordtest.Types(t, "path", "string")}
	return []skimmedFormat{
		{logFormat(""), logFormat("").Names()},
		{recordtest.Format(t, typed), names[2:]}, // no line is declined for its client
		{logFormat(`$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`), names},
		{logFormat(`%h %l %u %t "%r" %>s %O "%{Referer}i" "%{User-Agent}i"`), names},
		{logFormat(`%h %l %u %t "%r" %>s %b`), names},
	}
}

// checkSkims reads a line both ways: where the kernel sees it, and at the end of the text, where the kernel does not.
func checkSkims(formats []skimmedFormat, line string) error {
	for _, f := range formats {
		text := plainLine + line + "\n" + strings.Repeat("x", 256) + "\n" + line
		if _, err := recordtest.CheckSkim(f.Format, []byte(text), f.names...); err != nil {
			return err
		}
	}
	return nil
}

func TestPlainLinesAreSkimmed(t *testing.T) {
	formats := skimmedFormats(t)
	for i, lines := range [][]string{plainLines, plainLines, plainLines[:6], plainLines[:6], plainLines[6:7]} {
		text := strings.Repeat(strings.Join(lines, ""), 100)
		if n, err := recordtest.CheckSkim(formats[i].Format, []byte(text), formats[i].names...); n != 100*len(lines) || err != nil {
			t.Errorf("format %d: %d lines of %d were skimmed: %v", i, n, 100*len(lines), err)
		}
	}
}

func TestSkimmingAgreesWithTheScanner(t *testing.T) {
	formats := skimmedFormats(t)
	for _, line := range plainLines {
		for i := range len(line) {
			variants := []string{line[:i], line[:i] + line[i+1:]}
			for _, c := range " \t\r\"\\[]-,046:h" {
				variants = append(variants, line[:i]+string(c)+line[i:], line[:i]+string(c)+line[i+1:])
			}
			// Each variant follows a good line, since a skimmer that has no luck stops looking.
			if err := checkSkims(formats, strings.Join(variants, "\n"+plainLine)); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		line := []byte(rapid.SampledFrom(plainLines).Draw(t, "line"))
		for range 3 {
			line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] = rapid.SampledFrom([]byte(" \"\\[]-0259\n")).Draw(t, "byte")
		}
		if err := checkSkims(formats, string(line)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestLinesTooLongForOffsetsAreDeclined(t *testing.T) {
	f := skimmedFormats(t)[0]
	for length, want := range map[int]int{1<<16 - 1: 5, 1 << 16: 4, 1<<16 + len(plainLine): 4} {
		long := strings.Replace(plainLine, "curl", strings.Repeat("c", length-len(plainLine)+len("curl")), 1)
		text := plainLine + long + strings.Repeat(plainLine, 3)
		if n, err := recordtest.CheckSkim(f.Format, []byte(text), f.names...); n != want || err != nil {
			t.Errorf("with a line of %d bytes, %d were skimmed: %v", length, n, err)
		}
	}
}

func TestSkimmingReadsNothingPastTheText(t *testing.T) {
	page, f := os.Getpagesize(), skimmedFormats(t)[0]
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	if err := unix.Mprotect(memory[page:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	text := strings.Repeat(strings.Join(plainLines, ""), 2)
	for n := range len(text) {
		copy(memory[page-n:], text[:n])
		if _, err := recordtest.CheckSkim(f.Format, memory[page-n:page], f.names...); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzSkim(f *testing.F) {
	for _, line := range plainLines {
		f.Add(line)
	}
	formats := skimmedFormats(f)
	f.Fuzz(func(t *testing.T, line string) {
		if err := checkSkims(formats, line); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkSkim(b *testing.B) {
	f := skimmedFormats(b)[0]
	text := bytes.Repeat([]byte(plainLine+plainLines[1]+plainLines[5]), record.TileRows)
	checker := f.NewChecker()
	var o frame.Offsets
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			checker.Prepare(&o, text)
			checker.Skim(&o, text, record.TileRows)
		}
	})
	values := make([]value.Value, record.TileRows)
	for _, name := range f.names {
		b.Run(name, func(b *testing.B) {
			fields, _ := f.Fields(name)
			fields.Prepare(&o, text)
			fields.SkimTile(&o, text, record.TileRows)
			for b.Loop() {
				fields.ReadTile(text, o.Rows, o.Width, values, 1)
			}
		})
	}
}
