package jsontext_test

import (
	"fmt"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
)

var outlined = []string{
	`{"a":12,"b":{"c":"x","d":[1,null]},"e":-1.5e3}`,
	` { "b" : 3, "a" : true, "b.c":"\n" } `,
	`{"b":{"c":1,"c":2},"\u0061":[]}`,
	`[0,{"c":1}]`,
	`7`,
}

// checkOutline reads a record by itself, and after one whose outline is kept.
func checkOutline(t *testing.T, first, second string) {
	f := record.JSONL()
	for _, names := range [][]string{nil, {"a"}, {"b.c"}, {"e", "b.d.1", "z"}, {"b", "b.c"}, {"1.c"}} {
		for _, all := range []bool{names == nil, true} {
			read := func(records ...string) (last string) {
				x := jsontext.Finder{All: all}
				for _, name := range names {
					x.Add(name)
				}
				for _, rec := range records {
					if err := x.Find([]byte(rec)); err != nil {
						last = err.Error()
						continue
					}
					last = ""
					for _, at := range x.Spans {
						last += ";"
						if at.Found() {
							last += fmt.Sprint(at)
						}
					}
				}
				return last
			}
			if got, want := read(first, second), read(second); got != want {
				t.Fatalf("%v of %s after %s: got %s, want %s", names, second, first, got, want)
			}
		}
	}
	c := f.NewChecker()
	_ = c.Check([]byte(first))
	if got, want := c.Check([]byte(second)), jsontext.Check(f.Trim([]byte(second))); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s after %s: got %v, want %v", second, first, got, want)
	}
}

func TestAnOutlineChangesNoResult(t *testing.T) {
	for _, first := range outlined {
		for _, second := range outlined {
			checkOutline(t, first, second)
		}
		checkOutline(t, `{"b":3,"a":1}`, `{"b":{"c":3},"a":1}`)
		for i := range len(first) {
			checkOutline(t, first, first[:i])
			checkOutline(t, first, first[:i]+first[i+1:])
			for _, c := range " \t\"\\{}[],:.0a" {
				checkOutline(t, first, first[:i+1]+string(c)+first[i+1:])
				checkOutline(t, first, first[:i]+string(c)+first[i+1:])
			}
		}
	}
}

func TestAnOutlineFollowsTheStream(t *testing.T) {
	var x jsontext.Finder
	x.Add("b.c")
	for _, rec := range outlined[:3] {
		for range jsontext.RecordsToAdapt {
			if err := x.Find([]byte(rec)); err != nil {
				t.Fatal(err)
			}
		}
		if !x.FitsOutline([]byte(rec)) {
			t.Errorf("no outline of %s", rec)
		}
	}
}

func FuzzOutline(f *testing.F) {
	for _, rec := range outlined {
		f.Add(rec, rec)
	}
	f.Fuzz(checkOutline)
}
