package formatflag

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestFormat(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	for args, want := range map[string]string{
		"":                                       `{"syntax":"lines","zone":"Asia/Tokyo"}`,
		"--format same":                          `{"syntax":"same"}`,
		`--columns a,b:int --sep \t --tz UTC`:    `{"syntax":"columns","columns":["a","b"],"separator":"\t","types":{"b":"int"},"zone":"UTC"}`,
		"--format jsonl --type dc:at:time:%H:%M": `"types":{"dc:at":"time:%H:%M"}`,
		`--delimiter \x1e\n\d`:                   `"delimiter":"\u001e\n\\d"`,
		"--record-lines 010 -z":                  `"delimiter":"\u0000","record_lines":10`,
		"--format nginx":                         "is clf",
		"--format xml":                           "unknown format",
		"--format same --whole":                  "drop --whole",
		"--format clf --columns a":               "drop --columns",
		"--format clf --type when:time":          `no field "when"; this stream has: host`,
		"--format csv --whole":                   "is a row",
		"--columns a,a":                          "twice",
		"--columns a,,b":                         "no name",
		"--columns a:number":                     `unknown type "number"`,
		"--type a":                               "not NAME:TYPE",
		"--type line:time:%H:%Q":                 "cannot read %Q",
		"--pattern (a)":                          "no named group",
		"--record-start (":                       "--record-start: error parsing",
		"--record-lines 0":                       "1 or more",
		"--record-lines 2 --whole":               "only one of",
		"--sep ,":                                "needs --columns",
		"--delimiter=":                           "--delimiter is empty; for records that a blank line ends, write --record-end '^$'",
		"-z --delimiter x":                       "give one",
		"--tz Mars":                              "unknown time zone",
		"--encoding klingon":                     "unknown encoding",
	} {
		fs := pflag.NewFlagSet("", pflag.ContinueOnError)
		o := Add(fs, true)
		if err := fs.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		var got string
		if f, err := o.Format(); err != nil {
			got = err.Error()
		} else {
			got = string(f.JSON())
		}
		if !strings.Contains(got, want) || o.Given() != (args != "") {
			t.Errorf("%s gives %s, want %s", args, got, want)
		}
	}
}
