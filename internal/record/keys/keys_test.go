package keys_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// result is all that a binding makes of one row.
type result struct {
	key, label []byte
	hash       uint64
	members    string // as NAME=JSON, with blanks between
	window     frame.Window
}

// read returns the results for the lines of JSON that are no rejects.
func read(list *keys.List, lines string) (results []result, err error) {
	r, _ := rows.NewReader(record.JSONL())
	b, err := list.Bind(r)
	if err != nil {
		return nil, err
	}
	batch := &frame.Batch{Records: frame.Lines([]byte(lines + "\n"))}
	if err := b.Check(batch); err != nil {
		return nil, err
	}
	err = r.Each(batch, func(rows.Reject) error { return nil }, func(row rows.Row) error {
		got := result{key: b.AppendKey(nil, row), label: b.AppendLabel(nil, row), hash: b.NewHasher().Sum(row)}
		var members []string
		for _, m := range list.Members(nil, got.label) {
			if !slices.Contains(b.AllNames(), string(m.Name)) {
				return fmt.Errorf("%q is not among %q", m.Name, b.AllNames())
			}
			members = append(members, fmt.Sprintf("%s=%s", m.Name, m.Value.AppendJSON(nil)))
		}
		got.members = strings.Join(members, " ")
		list.SetKey(&got.window, got.label)
		results = append(results, got)
		return nil
	})
	return results, err
}

func mustRead(t *testing.T, text, lines string) []result {
	t.Helper()
	list, _ := keys.Parse(text)
	results, err := read(list, lines)
	if err != nil || len(results) != strings.Count(lines, "\n")+1 {
		t.Fatalf("--key %s: %d results, %v", text, len(results), err)
	}
	return results
}

func TestListsNameTheirKeys(t *testing.T) {
	const line = `{"a":1.50,"b":"x","user-agent":"u","Order ID":7,"it's":true,"p,q":null,"c=b+1":3,"f(x)":4}`
	for text, want := range map[string]string{
		"a":                      `a=1.50`,
		"b , a,none":             `b="x" a=1.50 none=null`,
		"user-agent, Order ID":   `user-agent="u" Order ID=7`,
		"it's,b":                 `it's=true b="x"`,
		"`p,q`,`f(x)`":           `p,q=null f(x)=4`,
		"n = a * 2, big=a>=1":    `n=3 big=true`,
		"`a b`=',',c=b":          `a b="," c="x"`,
		"upper(b),n=concat(b,b)": `upper_b="X" n="xx"`,
		"p,q":                    `p,q=null`,
		"c=b+1":                  `c=b+1=3`,
		"f(x)":                   `f(x)=4`,
	} {
		if got := mustRead(t, text, line)[0].members; got != want {
			t.Errorf("--key %s gives %s, not %s", text, got, want)
		}
	}
}

// Partitions that have been written depend on these texts.
func TestHashesNeverChange(t *testing.T) {
	for line, hashed := range map[string]string{
		`{"a":"GET","b":200}`:   "3:GET3:200",
		`{"a":"GET","b":"200"}`: "3:GET3:200",
		`{"a":"GET","b":2e2}`:   "3:GET3:200",
		`{"a":"GET2","b":"00"}`: "4:GET22:00",
		`{"b":"é"}`:             "0:2:é",
		`{"a,b":2e2,"a":1}`:     "200",
	} {
		if got := mustRead(t, "a,b", line)[0].hash; got != xxhash.Sum64String(hashed) {
			t.Errorf("%s is not hashed as %s", line, hashed)
		}
	}
}

// Notes hold these bytes.
func TestStoredFormsNeverChange(t *testing.T) {
	for _, c := range []struct{ text, key, label string }{
		{"b", "\x05x\x00\x00", "p\x01\x01\x01x"},
		{"b,n=a", "\x82\x05x\x00\x00\x02\x01", "p\x01\x01\x01x\x04\x04\x01\x00\x00\x00\x00\x00\x00\x00"},
		{"p,q", "\x01", "p\x00\x00"},
	} {
		if got := mustRead(t, c.text, `{"a":true,"b":"x","p,q":null}`)[0]; string(got.key) != c.key || string(got.label) != c.label {
			t.Errorf("--key %s has the key %q and the label %q", c.text, got.key, got.label)
		}
	}
}

func TestNoKeyStartsAnother(t *testing.T) {
	results := mustRead(t, "a,b", `{"a,b":1}`+"\n"+`{"a":1,"b":2}`+"\n"+`{"a":1}`+"\n"+`{"a":"x","b":"y"}`+"\n"+`{"a":"xy","b":""}`)
	for i, a := range results {
		for j, b := range results {
			if i != j && bytes.HasPrefix(a.key, b.key) {
				t.Errorf("the key of %s starts that of %s", b.members, a.members)
			}
		}
	}
}

func TestEqualKeysMakeTheSameArray(t *testing.T) {
	for _, got := range mustRead(t, "a,b,c", `{"a":100,"b":"\u0078","c":1e999}`+"\n"+`{"a":1.0e2,"b":"x","c":1e999}`) {
		if want := `[100,"x",1e999]`; got.window.Key != want || got.window.KeyJSON != want {
			t.Errorf("%s gives %+v", got.members, got.window)
		}
	}
}

func TestLabelsOfEarlierReleasesAreRead(t *testing.T) {
	list, _ := keys.Parse("a,b")
	for label, want := range map[string]frame.Window{
		"u007":                         {Key: "007", Untyped: true},
		"s":                            {},
		`s"x"`:                         {Key: `"x"`},
		"jnull":                        {KeyJSON: "null"},
		"j1.50":                        {Key: "1.50", KeyJSON: "1.50"},
		`j{"a":[1]}`:                   {Key: `{"a":[1]}`, KeyJSON: `{"a":[1]}`},
		`j"2020-01-02T03:04:05+09:00"`: {Key: "2020-01-02T03:04:05+09:00", KeyJSON: `"2020-01-02T03:04:05+09:00"`},
	} {
		var got frame.Window
		list.SetKey(&got, []byte(label))
		want.Keyed = true
		if members := list.Members(nil, []byte(label)); got != want || len(members) != 1 || string(members[0].Name) != "a,b" {
			t.Errorf("%s gives %+v and %q", label, got, members)
		}
	}
}

func TestMembersNeedNoMemory(t *testing.T) {
	list, _ := keys.Parse("a,b")
	label, room := mustRead(t, "a,b", `{"a":1.5,"b":"x"}`)[0].label, make([]value.Member, 0, 2)
	if n := testing.AllocsPerRun(10, func() { room = list.Members(room[:0], label) }); n > 0 || len(room) != 2 {
		t.Errorf("%v allocations for %d members", n, len(room))
	}
}

// FuzzParse checks that a field with the whole text as its name always wins, and that nothing panics.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"a,b", "x=a+1, `b`", "lower(a),", "`a\\`=1", " =,(", "a,a"} {
		f.Add(text, []byte("p\x01\x01\x01x"))
	}
	f.Fuzz(func(t *testing.T, text string, label []byte) {
		list, err := keys.Parse(text)
		if err != nil {
			return
		}
		list.SetKey(new(frame.Window), label)
		_, _ = read(list, `{"a":1,"b":"x"}`)
		name, replaced := value.OfString([]byte(text)).AppendJSONReplacing(nil)
		results, err := read(list, fmt.Sprintf(`{%s:42}`, name))
		if !replaced && (err != nil || len(results) != 1 || results[0].members != text+"=42") {
			t.Errorf("got %+v, %v", results, err)
		}
	})
}
