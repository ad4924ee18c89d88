package object_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/object"
)

func load(t testing.TB, text string) *object.Object {
	t.Helper()
	o := object.New()
	if !o.Load([]byte(text)) {
		t.Fatalf("cannot load %s", text)
	}
	return o
}

func TestChanges(t *testing.T) {
	seven := value.OfInt(7)
	set := func(path string, nest bool) func(*object.Object) {
		return func(o *object.Object) { o.Set(path, seven, nest) }
	}
	remove := func(path string, flattened bool) func(*object.Object) {
		return func(o *object.Object) { o.Remove(path, flattened) }
	}
	for _, c := range []struct {
		in     string
		change func(*object.Object)
		want   string
	}{
		{`{"a":1,"b":2,"a":3}`, set("a", false), `{"a":7,"b":2}`},
		{`{"a":{"b":1}}`, set("a.c.d", false), `{"a":{"b":1,"c.d":7}}`},
		{`{"a":{"b":1}}`, set("a.c.d", true), `{"a":{"b":1,"c":{"d":7}}}`},
		{`{"a":null}`, set("a.b", true), `{"a":{"b":7}}`},
		{`{"a":"text"}`, set("a.b", true), `{"a":"text","a.b":7}`},
		{`{"a":[{"b":1},{"b":2}]}`, set("a.1.b", true), `{"a":[{"b":1},{"b":7}]}`},
		{`{"a":[{"b":1},{},[{"b":2}]]}`, set("a.b", true), `{"a":[{"b":7},{},[{"b":7}]]}`},
		{`{"a":[1]}`, set("a.5", true), `{"a":[1],"a.5":7}`},
		{`{"a":[1,2,3]}`, remove("a.1", false), `{"a":[1,null,3]}`},
		{`{"a":{"b":1}}`, remove("a.", false), `{"a":{"b":1}}`},
		{`{"a":1,"a.b":2,"ab":3}`, remove("a", false), `{"a.b":2,"ab":3}`},
		{`{"a":1,"a.b":2,"ab":3}`, remove("a", true), `{"ab":3}`},
		{`{"a":1,"a_2":2}`, func(o *object.Object) { o.Add("a", seven) }, `{"a_3":1,"a_2":2,"a":7}`},
		{`{"a":1,"a_2":2}`, func(o *object.Object) { o.Add("a", seven); o.Remove("a", false) }, `{"a_2":2}`},
		{`{"a":{"b":1}}`, func(o *object.Object) { o.Add("a", seven); o.Remove("a.b", false) }, `{"a_2":{},"a":7}`},
	} {
		o := load(t, c.in)
		c.change(o)
		if got := string(o.AppendTo(nil)); got != c.want {
			t.Errorf("%s became %s, want %s", c.in, got, c.want)
		}
	}
}

func TestWhatCannotBeChangedIsAnError(t *testing.T) {
	long := load(t, `{"a":[`+strings.Repeat("0,", 1<<20)+`{"b":1}]}`)
	long.Remove("a.b", false)

	deepest, err := value.ParseJSON([]byte(strings.Repeat("[", jsontext.MaxDepth) + strings.Repeat("]", jsontext.MaxDepth)))
	if err != nil {
		t.Fatal(err)
	}
	deep := load(t, `{"a":{"secret":1}}`)
	deep.Set("a.b", deepest, true)
	deep.Remove("a.secret", false)
	if long.Err() == nil || deep.Err() == nil {
		t.Errorf("the errors are %v and %v", long.Err(), deep.Err())
	}
}

// find returns what any tool would read for a path, or "".
func find(t *testing.T, text []byte, path string) string {
	t.Helper()
	if !json.Valid(text) {
		t.Fatalf("not JSON: %s", text)
	}
	var finder jsontext.Finder
	finder.Add(path)
	if finder.Find(text) != nil || !finder.Spans[0].Found() {
		return ""
	}
	return string(text[finder.Spans[0].Start:finder.Spans[0].End])
}

func FuzzChangesAgreeWithReading(f *testing.F) {
	f.Add([]byte(`{"a":{"b":1,"b":[2]},"a.b":3, "c" : "\u0061"}`), "a.b")
	f.Add([]byte(`{"a":[{"b":1},2]}`), "a.0.b")
	f.Add([]byte(`{"":{"":null}}`), "..x")
	f.Add([]byte(`{"a":1`), "a")
	f.Fuzz(func(t *testing.T, text []byte, path string) {
		o := object.New()
		if len(text) > 500 || len(path) > 50 || path != strings.ToValidUTF8(path, "") {
			return
		}
		isObject := json.Valid(text) && text[0] == '{' && bytes.HasSuffix(text, []byte("}"))
		if o.Load(text) != isObject {
			t.Fatalf("Load(%q) is %v", text, !isObject)
		}
		if !isObject {
			return
		}
		had := find(t, text, path) != ""
		if found := o.Remove(path, false); had && !found {
			t.Errorf("%q was not found in %s", path, text)
		}
		if left := find(t, o.AppendTo(nil), path); left != "" && left != "null" {
			t.Errorf("%s still has %s at %q", o.AppendTo(nil), left, path)
		}
		for _, nest := range []bool{false, true} {
			o := load(t, string(text))
			o.Set(path, value.OfInt(7), nest)
			// The only values that reading cannot find are those in the items of an array.
			got := find(t, o.AppendTo(nil), path)
			if got != "7" && (got != "" || !bytes.ContainsRune(text, '[')) {
				t.Errorf("%s has %s at %q", o.AppendTo(nil), got, path)
			}
		}
	})
}
