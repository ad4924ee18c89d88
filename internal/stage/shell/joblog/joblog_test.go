package joblog

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sample = "testdata/v1.jsonl"

func TestVersion1Opens(t *testing.T) {
	h := newHistory("a9eb027d")
	if err := readFile(sample, h.add); err != nil {
		t.Fatal(err)
	}
	for rec, want := range map[string]bool{"done": true, "a\xff": true, "a\ufffd": false, "failed": false, "unconfirmed": false, "": false} {
		if got, err := h.take(sha256.Sum256([]byte(rec)), 1, false); got != want || err != nil {
			t.Errorf("%q is done: %v, %v; want %v", rec, got, err, want)
		}
	}
}

func TestLaterVersionIsRefused(t *testing.T) {
	_, err := parse([]byte(`{"record":["a"],"command_hash":"0","version":2}`))
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestLogThatIsCutAnywhereKeepsItsWholeLines(t *testing.T) {
	whole, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "log")
	for n := range len(whole) {
		if err := os.WriteFile(path, whole[:n], 0o600); err != nil {
			t.Fatal(err)
		}
		read := 0
		f, err := openFile(path, func(*line) error { read++; return nil })
		if err != nil {
			t.Fatalf("cut at %d: %v", n, err)
		}
		_ = f.f.Close()
		want := whole[:bytes.LastIndexByte(whole[:n+1], '\n')+1]
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) || read != bytes.Count(want, []byte("\n")) {
			t.Fatalf("cut at %d: read %d lines, and left %q", n, read, got)
		}
	}
}

func FuzzLine(f *testing.F) {
	for _, seed := range []string{"", "a\xff", "}\n", `{"record":"a","status":0}`, `{"record":"a`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if l, _ := parse(text); l != nil {
			if err := newHistory("").add(l); err != nil {
				t.Fatal(err)
			}
		}
		written := line{Status: new(0), OK: new(true)}
		written.setRecord(text)
		for done, encoded := range map[bool][]byte{true: written.encode(), false: unconfirmed(written.encode())} {
			if l, err := parse(encoded); err != nil || l.digest() != sha256.Sum256(text) || l.done() != done {
				t.Fatalf("%q reads as %+v, %v", encoded, l, err)
			}
		}
	})
}
