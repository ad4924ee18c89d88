package record

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const plainLine = `192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl"` + "\n"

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
	for _, names := range [][]string{{"time"}, {"method"}, {"status"}, {"host", "user", "time", "method", "status", "bytes"}} {
		short, _ := f.Fields(names...)
		long, _ := f.Fields(names...)
		if checking {
			short.access.Check()
			long.access.Check()
			long.need = max(long.need, slices.Index(f.names, "bytes")+1)
			short.need = long.need
		}
		long.plain = nil
		if !short.plain.Read([]byte(plainLine), short.values, &short.times) {
			return fmt.Errorf("%v: the short way declines a plain line", names)
		}
		got, gotErr := short.Read(line, nil)
		want, wantErr := long.Read(line, nil)
		if fmt.Sprint(got, gotErr) != fmt.Sprint(want, wantErr) {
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
	for i := range len(plainLine) {
		check(plainLine[:i])
		check(plainLine[:i] + "\n")
		check(plainLine[:i] + plainLine[i+1:])
		for _, c := range " \t\r\"\\[]-,0469:+Xé" {
			check(plainLine[:i] + string(c) + plainLine[i:])
			check(plainLine[:i] + string(c) + plainLine[i+1:])
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		line := []byte(plainLine)
		for range 3 {
			line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] = rapid.SampledFrom([]byte(" \"\\[]-0259")).Draw(t, "byte")
		}
		if err := checkPlainCLF(line); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzPlainCLF(f *testing.F) {
	f.Add([]byte(plainLine))
	f.Fuzz(func(t *testing.T, line []byte) {
		if err := checkPlainCLF(line); err != nil {
			t.Fatal(err)
		}
	})
}
