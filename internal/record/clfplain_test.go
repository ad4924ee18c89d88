package record

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

const plainLine = `192.0.2.7 - - [17/May/2025:10:05:03 +0200] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl"` + "\n"

// checkPlainCLF reads a line both ways, after one that the short way remembers.
func checkPlainCLF(line []byte) error {
	f := builtin(Spec{Syntax: SyntaxCLF})
	for _, names := range [][]string{{"time"}, {"method"}, {"status"}, {"host", "user", "time", "method", "status", "bytes"}} {
		short, _ := f.Fields(names...)
		long, _ := f.Fields(names...)
		if long.plain = nil; !short.plain.read(short, []byte(plainLine)) {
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
