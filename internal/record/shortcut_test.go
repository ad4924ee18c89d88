package record

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const plainLine = `192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl"` + "\n"

// plainLines are lines that the short way must not decline.
var plainLines = []string{
	plainLine,
	`2001:db8::7 - ann.lee@example [17/May/2025:10:59:03 +0200] "POST /b HTTP/2.0" 304 - "http://a/" "curl"` + "\n",
	`192.0.2.7 - bo [17/May/2025:11:05:03 +0200] "GET - HTTP/3" 200 1234567 "-" "curl"` + "\n",
}

// checkPlainCLF reads a line both ways, after one that the short way remembers.
func checkPlainCLF(line []byte) error {
	for _, f := range plainFormats {
		for _, checking := range []bool{true, false} {
			if err := checkPlainFields(f, line, checking); err != nil {
				return err
			}
		}
	}
	return nil
}

var plainFormats = []*Format{
	builtin(Spec{Syntax: SyntaxCLF}),
	builtin(Spec{Syntax: SyntaxCLF, LogFormat: `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`}),
	builtin(Spec{Syntax: SyntaxCLF, LogFormat: `%h %l %u %t "%r" %>s %O "%{Referer}i" "%{User-Agent}i"`}),
}

func checkPlainFields(f *Format, line []byte, checking bool) error {
	if !checking && f.Spec().LogFormat != "" && f.NewChecker().Check(line) != nil {
		return nil // only lines that fit are read in part
	}
	for _, names := range [][]string{{"time"}, {"method"}, {"status"}, {"path"}, {"user"}, {"host", "user", "time", "method", "path", "protocol", "status", "bytes"}} {
		short, _ := f.Fields(names...)
		long, _ := f.Fields(names...)
		if checking {
			short.access.Check()
			long.access.Check()
			long.need = max(long.need, slices.Index(f.names, "bytes")+1)
			short.need = long.need
		}
		long.plain = nil
		for _, plain := range slices.Backward(plainLines) {
			if !short.plain.Read([]byte(plain), short.values, &short.times) {
				return fmt.Errorf("%v: the short way declines %q", names, plain)
			}
		}
		got, gotErr := short.Read(line, nil)
		want, wantErr := long.Read(line, nil)
		if !slices.Equal(got, want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
			return fmt.Errorf("%v of %q: got %s, want %s", names, line, fmt.Sprint(got, gotErr), fmt.Sprint(want, wantErr))
		}
	}
	return nil
}

func TestPlainCLFAgreesWithTheScanner(t *testing.T) {
	check := func(line string) {
		if err := checkPlainCLF([]byte(line)); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range plainLines {
		for i := range len(line) {
			check(line[:i])
			check(line[:i] + "\n")
			check(line[:i] + line[i+1:])
			for _, c := range " \t\r\"\\[]-,0469:+Xé" {
				check(line[:i] + string(c) + line[i:])
				check(line[:i] + string(c) + line[i+1:])
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		line := []byte(rapid.SampledFrom(plainLines).Draw(t, "line"))
		for range 3 {
			line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] = rapid.SampledFrom([]byte(" \"\\[]-0259")).Draw(t, "byte")
		}
		if err := checkPlainCLF(line); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzPlainCLF(f *testing.F) {
	for _, line := range plainLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if err := checkPlainCLF(line); err != nil {
			t.Fatal(err)
		}
	})
}
