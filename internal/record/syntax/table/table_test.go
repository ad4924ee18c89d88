package table_test

import (
	"encoding/csv"
	"reflect"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/recordtest"
)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const want = `{"id":"007","name":"Ann Lee","sum":"1.5"}` + "\n" + `{"id":"8","name":"Bo","sum":""}`
	for _, text := range []string{
		"id,name,sum\n007,Ann Lee,1.5\n8,Bo,\n",
		lex.BOM + "id,name,sum\r\n007,Ann Lee,1.5\r\n8,Bo,",
		"id,name,sum\r007,Ann Lee,1.5\r8,Bo,\r",
		"id;name;sum\n007;Ann Lee;1.5\n8;Bo;\n",
		"id\tname\tsum\n007\tAnn Lee\t1.5\n8\tBo\t\n",
		"id|name|sum\n007|Ann Lee|1.5\n8|Bo|\n",
		"sep=:\nid:name:sum\n007:Ann Lee:1.5\n8:Bo:\n",
		`"id";"name";"sum"` + "\n" + `"007";"Ann Lee";"1.5"` + "\n" + `"8";"Bo";""`,
		"Sales\nid,name,sum\n007,Ann Lee,1.5\n8,Bo,\n",
		"Sales, March\nid,name,sum\n007,Ann Lee,1.5\n8,Bo,\n",
		"Sales, March\n\nid;name;sum\n007;Ann Lee;1.5\n8;Bo;\n",
		"Sales,,\n,,\nid,name,sum\n007,Ann Lee,1.5\n,,\n8,Bo,\n,,\n",
		"Sales,,\n,,in EUR\nid,name,sum\n007,Ann Lee,1.5\n8,Bo,\n",
		"id, name, sum\n007,\"Ann Lee\", 1.5\n8, Bo, \n",
		"\n\nid,name,sum\n\n007,Ann Lee,1.5\n  \n8,Bo,\n\n",
		" id ,name , sum\n007,Ann Lee,1.5\n8,Bo,\n",
		"id, name, sum\n007, \"Ann Lee\", 1.5\n8, Bo,\n",
		"id  | name    | sum\n007 | Ann Lee | 1.5\n8   | Bo      |\n",
		"id,name,sum,,\n007,Ann Lee,1.5,,\n8,Bo,,,\n",
		"id,name,sum\n007,Ann Lee,1.5,\n8,Bo,,\n",
		"id,name,sum\n007,Ann Lee,1.5\nid,name,sum\n8,Bo,\n",
	} {
		recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV}, text, want)
	}
}

func TestCSV(t *testing.T) {
	csv := record.Spec{Syntax: record.SyntaxCSV}
	recordtest.ExpectJSON(t, csv,
		"a,b\n\"x,\"\"y\"\"\r\nz\",5\" disk\n", `{"a":"x,\"y\"\r\nz","b":"5\" disk"}`,
		"a;b\n1,5;2,5\n", `{"a":"1,5","b":"2,5"}`,
		"a,a,,a_2\n1,2,3,4\n", `{"a":"1","a_3":"2","column3":"3","a_2":"4"}`,
		"name\nname\n\"\"\nx|y\n", `{"name":"name"}`+"\n"+`{"name":""}`+"\n"+`{"name":"x|y"}`,
		"a,b\n", "",
		"", "",
		"a,b,c\n1\n", `{"a":"1","b":null,"c":null}`,
		"a,b\n1,2,3\n4,5,6\n", "! 2: the row has 3 fields, but the columns are 2…\n! 3: the row…",
		"sum\n1,5\n2,5\n", "! 2: the row has 2 fields…\n! 3: the row…",
		"a,b\n1,\"open\n2,\"x\"\n3,\"open\n4,y\n", `{"a":"2","b":"x"}`+"\n"+`{"a":"4","b":"y"}`+"\n! 2: b: a quoted field has no closing quote\n! 4: b: a quoted…",
		"a,b\n\"x\"y,1\n", "! 2: a: text follows a closing quote…",
		"a,b;c\n1,2;3\n", `!! the separator may be "," or ";"; name it with --sep`,
		"a\x00,\x00b\x00\n\x00", "!! the text is full of NUL bytes…")
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Columns: []string{"a", "b"}},
		"1,5;2,5\n", `{"a":"1,5","b":"2,5"}`,
		"a,b\n1,2\n", `{"a":"1","b":"2"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "summ", "int")},
		"id,the sum\n1,2\n", `!! --type: no field "summ"; this stream has: id "the sum"`)
	recordtest.Expect(t, csv, recordtest.Only("$2", "line"), "a,b\n1,2 3\n", `{"$2":"2 3","line":"1,2 3"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxTSV},
		"a\tb\nC:\\temp\t\"x\" said\n\"open\t1,2\n\"a\tb\"\t\"c\nd\"\n",
		`{"a":"C:\\temp","b":"\"x\" said"}`+"\n"+`{"a":"\"open","b":"1,2"}`+"\n"+`{"a":"a\tb","b":"c\nd"}`,
		"name\nLee, Ann\nKim, Bo\n", `{"name":"Lee, Ann"}`+"\n"+`{"name":"Kim, Bo"}`)
}

func TestNumbersAndDatesFromSpreadsheets(t *testing.T) {
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "n", "float")}, recordtest.Only("n"),
		"a;N\nx;12.000\nx;19,99\n", `{"n":12000}`+"\n"+`{"n":19.99}`,
		"a;n\nx;12.000\nx;19.99\n", `{"n":12}`+"\n"+`{"n":19.99}`,
		"a;n\nx;12.000\n", `! 2: n: "12.000" may have a decimal mark or a thousands mark…`,
		"a;n\nx;1.5\nx;1,5\n", `{"n":1.5}`+"\n"+`! 3: n: "1,5" is not a float; name the decimal mark…`,
		"a,n\nx,12.000\n", `{"n":12}`,
		"a,n\nx,\"12,000\"\nx,1.5\n", `{"n":12000}`+"\n"+`{"n":1.5}`,
		"a,n\nx,\"12,000\"\n", `! 2: n: "12,000" may have…`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "t", "time")},
		"t\n46085.5\n", `! 2: t: "46085.5" may be a spreadsheet's day number…`,
		"t\n0\n43200\n", `{"t":"1970-01-01T00:00:00Z"}`+"\n"+`{"t":"1970-01-01T12:00:00Z"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Zone: "Europe/Berlin", Types: recordtest.Types(t, "t", "time:serial")},
		"t\n46085.427083333\n", `{"t":"2026-03-04T10:15:00+01:00"}`)
}

func TestWhatIsSkippedIsSaid(t *testing.T) {
	csv := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV})
	for text, want := range map[string]string{
		"a,b\n1,2\n":          "",
		"Sales\n\na,b\n1,2\n": `line 3 is taken for the header row; what is above it is skipped, from "Sales"`,
		"1,2\n3,4\n":          "line 1 is taken for the header row, but looks like data…",
		"a,b\n1,2\n3\n4\n":    "line 3: the row has fewer fields…",
	} {
		if got := strings.Join(recordtest.CutText(csv, text).Warnings, "\n"); !recordtest.Matches(got, want) {
			t.Errorf("%q: warnings %q, want %q", text, got, want)
		}
	}
}

func TestOnlyAShortRowIsCalledShort(t *testing.T) {
	typed := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "a", "int")})
	o := recordtest.CutText(typed, "a,b\n1,2\nx\n3,4\n5,\"6\n\"\n7\n")
	if got := strings.Join(o.Warnings, "\n"); len(o.Rejects) != 1 || !recordtest.Matches(got, "line 7: the row has fewer fields…") {
		t.Errorf("rejects %q, warnings %q", o.Rejects, got)
	}
}

func TestQuotesInTSVSwallowNoRow(t *testing.T) {
	recordtest.ExpectJSON(t, recordtest.TSV,
		"n\tv\n1\t\"open\n2\tplain\n3\tclose\"\n", recordtest.JoinLines(`{"n":"1","v":"\"open"}`, `{"n":"2","v":"plain"}`, `{"n":"3","v":"close\""}`),
		"v\tn\n\"open\t1\n\nclose\"\t2\n", recordtest.JoinLines(`{"v":"\"open","n":"1"}`, `{"v":"close\"","n":"2"}`),
		"a\tb\n\"x\ty\"\n", `{"a":"\"x","b":"y\""}`,
		// As spreadsheets write a cell of several lines.
		"n\tv\n1\t\"two\nlines\"\n2\tx\n", recordtest.JoinLines(`{"n":"1","v":"two\nlines"}`, `{"n":"2","v":"x"}`),
		"v\tn\n\"two\nlines\"\t1\n", `{"v":"two\nlines","n":"1"}`,
		"a\tb\n$'x\\ty\\'\\\\'\t$'plain'\n", `{"a":"x\ty'\\","b":"$'plain'"}`)
}

func TestTitlesAndRemarks(t *testing.T) {
	const years, ann = `{"country":"DE","2024":"83","2025":"84"}`, `{"id":"1","name":"Ann"}`
	recordtest.ExpectJSON(t, recordtest.CSV,
		"Population by year\ncountry,2024,2025\nDE,83,84\n", years,
		"Population\ncountry;2024;2025\nDE;83;84\n", years,
		"Population,,\ncountry,2024,2025\nDE,83,84\n", years,
		"# exported by tool, version 2\nid,name\n1,Ann\n", ann,
		"# exported by tool, version 2\nname,city\nAnn,Oslo\n", `{"name":"Ann","city":"Oslo"}`,
		"# a; b; \"c\n#\n\n## d\nid,name\n1,Ann\n", ann,
		strings.Repeat("##meta=1\n", 100)+"#id\tname\n1\tAnn\n", `{"#id":"1","name":"Ann"}`,
		"Sales, March, by region\nid,name\n1,Ann\n", ann,
		"Account,12345\nPeriod,March\n\nid,name,x\n1,Ann,y\n", `{"id":"1","name":"Ann","x":"y"}`,
		"Staff list\nname,city\nAnn,Oslo\n", `{"name":"Ann","city":"Oslo"}`,
		"# the scores\nscore\n7\n", `{"score":"7"}`,
		"# Source: a survey\nname\nAnn\n", `{"name":"Ann"}`,
		"Account,12345,\nCurrency,EUR,\n,,\nid,name,x\n1,Ann,y\n", `{"id":"1","name":"Ann","x":"y"}`,
		"Account,12345\n\nid,name\n1,Ann\n", ann,
		"Source,A survey,\n\nUpdated,2024-06-28,\n\ncountry,2024,2025,\nDE,83,84,\n", years,
		// These are header rows.
		",n\na,NA\nb,2\n", recordtest.JoinLines(`{"column1":"a","n":"NA"}`, `{"column1":"b","n":"2"}`),
		"item, n\na,2000\nb,15\n", recordtest.JoinLines(`{"item":"a","n":"2000"}`, `{"item":"b","n":"15"}`),
		"# x,y\n1,2\n", `{"# x":"1","y":"2"}`,
		"# of items\n7\n", `{"# of items":"7"}`,
		"#,name\nx,Ann\n1,Bo\n", recordtest.JoinLines(`{"#":"x","name":"Ann"}`, `{"#":"1","name":"Bo"}`))
}

func TestNoDataRowIsTakenForATitle(t *testing.T) {
	const doubt = "!! the header row may be line 1 or line "
	recordtest.ExpectJSON(t, recordtest.CSV,
		"note\nfirst\nsecond; with more\nthird; and more\nfourth; too\n",
		recordtest.JoinLines(`{"note":"first"}`, `{"note":"second; with more"}`, `{"note":"third; and more"}`, `{"note":"fourth; too"}`),
		"pair\n1;5\n2;5\n", recordtest.JoinLines(`{"pair":"1;5"}`, `{"pair":"2;5"}`),
		"name\nLee, Ann\nKim, Bo\n", "! 2: the row has 2 fields…\n! 3: the row has 2 fields…",
		"a,b\nx,y,z\np,q,r\n", "! 2: the row has 3 fields…\n! 3: the row has 3 fields…",
		"user tags\na|b|c\nd|e|f\n", doubt+"2; give --skip 0 --sep , for the first, or --skip 1 to pass over all above the second",
		"a,b\n1,2\n\nc,d,e\n3,4,5\n6,7,8\n", doubt+"4; give --skip 0 for the first, or --skip 3…",
		"score\n7\n9\nid,name\n1,Ann\n2,Bo\n", doubt+"4…",
		"Sales, March\nid,name\n1,Ann\n", doubt+"2…",
		"tags\na,b\nc,d\n", doubt+"2; give --skip 0 --sep tab for the first…",
		"region,0-14\nnorth,5\n\nsouth,many\neast,7\n", doubt+"4…",
		"Details,Values,\ncountry,2024,2025\nDE,83,84\n", doubt+"2…",
		"The report\n\nscore\n7\n", doubt+"3…",
		"test score\n\n7\n9\n", recordtest.JoinLines(`{"test score":null}`, `{"test score":"7"}`, `{"test score":"9"}`),
		"# name,city\nAnn,Oslo\n", doubt+"2…")
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Input: record.Input{NoTitle: true}}, "user tags\na|b\nd|e\n", recordtest.JoinLines(`{"user tags":"a|b"}`, `{"user tags":"d|e"}`))
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Input: record.Input{NoTitle: true, Skip: 1}}, "user tags\na|b\nd|e\n", `{"a":"d","b":"e"}`)
}

func TestANamelessColumnMayBeFilledLate(t *testing.T) {
	text := "a,b,,\n" + strings.Repeat("1,2,,\n", 40) + "3,4,5,\n6,7,,8\n1,2,3,4,5\n"
	early := strings.Repeat(`{"a":"1","b":"2"}`+"\n", 40)
	recordtest.ExpectJSON(t, recordtest.CSV, text, early+recordtest.JoinLines(`{"a":"3","b":"4","column3":"5"}`, `{"a":"6","b":"7","column3":"","column4":"8"}`, "! 44: the row has 5 fields…"))
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "column3", "int")}, recordtest.Only("column3"),
		text, strings.Repeat(`{"column3":null}`+"\n", 40)+recordtest.JoinLines(`{"column3":5}`, `{"column3":null}`, "! 44…"))
}

func TestABlankLineInOneColumnIsNull(t *testing.T) {
	want := recordtest.JoinLines(`{"score":"7"}`, `{"score":null}`, `{"score":"9"}`)
	recordtest.ExpectJSON(t, recordtest.CSV, "score\n7\n\n9\n", want, "\nscore\r\n7\r\n\r\n9\r\n\r\n\r\n", want, "score,\n7,\n,\n9,\n,\n", want)
	recordtest.ExpectJSON(t, recordtest.TSV, "score\n7\n\n9", want)
	// Behind a filter, the last record may be the null.
	recordtest.ExpectJSON(t, recordtest.CutText(recordtest.Format(t, recordtest.CSV), "score\n7\n").Formats[0].Spec(), "7\n\n", recordtest.JoinLines(`{"score":"7"}`, `{"score":null}`))
}

func TestASecondHeaderRow(t *testing.T) {
	const first = `{"a":"1","b":"2"}` + "\n"
	recordtest.ExpectJSON(t, recordtest.CSV,
		"a,b\n1,2\n\nb,a\n3,4\n", first+`{"b":"3","a":"4"}`,
		"a,b\n1,2\nb,a\n3,4\na,b\n1,2\n", first+`{"b":"3","a":"4"}`+"\n"+first[:len(first)-1],
		"a,b\n1,2\n,\n\"b\",c,\"a\"\n3,4,5\n", first+`{"b":"3","c":"4","a":"5"}`,
		"a,b\n1,2\n\"b\",\"a\"\n3,4\n", first+`{"b":"3","a":"4"}`,
		"a,b\n1,2\n\nA,B\n3,4\n", first+`{"A":"3","B":"4"}`,
		"a,b\n1,2\n\nx,y\n\na,3\n\nb,x\n", first+recordtest.JoinLines(`{"a":"x","b":"y"}`, `{"a":"a","b":"3"}`, `{"a":"b","b":"x"}`),
		"a,b\n1,2\n\na,c\n3,4\n", first+"!! line 4: this row may be data, or the header of another table…")
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "c", "int")}, recordtest.Only("a", "c"),
		"a,b,c\n1,2,3\n\nb,a\n4,5\n", recordtest.JoinLines(`{"a":"1","c":3}`, `{"a":"5","c":null}`))
}

func TestEscapesAndNulls(t *testing.T) {
	const nail = "n,size\n" + `1,"5\" nail"` + "\n"
	recordtest.ExpectJSON(t, recordtest.CSV, nail, `! 2: size: text follows a closing quote; a quote inside a quoted field is written ""; if a backslash escapes the quotes, give --escape '\'`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Escape: `\`},
		nail, `{"n":"1","size":"5\" nail"}`,
		"a,b\n"+`"x\",\\","C:\data""\`+"\ny\"\n"+`5\" \,,\N`, recordtest.JoinLines(`{"a":"x\",\\","b":"C:\\data\"\ny"}`, `{"a":"5\" ,","b":"\\N"}`))
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxTSV, Escape: `\`}, "a\tb\n"+`x\ty\n`+"\t"+`\\t`, `{"a":"x\ty\n","b":"\\t"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxTSV, Escape: `\`, Nulls: []string{`\N`}},
		"a\tb\n\\N\tx\\\ny\n\\\\N\tz\\\\\n", recordtest.JoinLines(`{"a":null,"b":"x\ny"}`, `{"a":"\\N","b":"z\\"}`))

	typed := record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "n", "int")}
	recordtest.ExpectJSON(t, typed, "n,s\n\\N,x\n", `! 2: n: "\\N" is not an int; if it stands for null, give --null-as '\N'`)
	typed.Nulls = []string{"NA", `\N`}
	recordtest.ExpectJSON(t, typed, "n,s\nNA,\\N\n\"NA\",NAN\n", recordtest.JoinLines(`{"n":null,"s":null}`, `{"n":null,"s":"NAN"}`))
}

func TestATableHasOneDecimalMark(t *testing.T) {
	both := record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "n", "int", "sum", "float")}
	recordtest.ExpectJSON(t, both,
		"n,sum\n\"1,500\",\"1,234.50\"\n", `{"n":1500,"sum":1234.5}`,
		"n,sum\n\"1,500\",2.5\n", `{"n":1500,"sum":2.5}`,
		"n;sum\n1.500;19,99\n", `{"n":1500,"sum":19.99}`,
		"n,sum\n\"1,500\",3\n", `! 2: n: "1,500" may have…`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "n", "float")},
		"n,sum\n\"1,500\",\"1,234.50\"\n", `{"n":1500,"sum":"1,234.50"}`,
		"n,version\n\"1,500\",1.2\n", `! 2: n: "1,500" may have…`)
}

func TestTheGuardOfAFormulaIsNoPartOfIt(t *testing.T) {
	const text = "a,b,c,d\n'=1+1,''-x,'-','tis\n"
	recordtest.ExpectJSON(t, recordtest.CSV, text, `{"a":"=1+1","b":"'-x","c":"'-'","d":"'tis"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxCSV, Verbatim: true}, text, `{"a":"'=1+1","b":"''-x","c":"'-'","d":"'tis"}`)
}

func FuzzTableHeader(f *testing.F) {
	f.Add("Title\n\na;\"b\"\n1,5;2\n", false)
	f.Add("sep=|\ra | b\r1 | \"2\r", true)
	f.Add("# a, b\na,b,\n1,2,\n\nb,a,c\n'=1,$'\\t',3\n", false)
	f.Fuzz(func(t *testing.T, text string, tabs bool) {
		s := record.Spec{Syntax: record.SyntaxCSV}
		if tabs {
			s.Syntax = record.SyntaxTSV
		}
		format := recordtest.Format(t, s)
		recordtest.StaysValid(t, format, text)
		recordtest.CutAll(format, text, len(text)/3+1, 16, 0)
	})
}

// FuzzCSV reads what encoding/csv reads, and writes what it reads back.
func FuzzCSV(f *testing.F) {
	f.Add("a,\"b,\"\"\n\",c\n1,,\" \"\r\n")
	format := recordtest.Format(f, record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Verbatim: true, Columns: []string{"\x01", "\x02", "\x03"}})
	read := func(text string) ([][]string, error) {
		r := csv.NewReader(strings.NewReader(text))
		r.FieldsPerRecord = 3
		return r.ReadAll()
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := read(text)
		if err != nil || strings.Contains(text, "\x01") {
			return
		}
		e := encode.New(encode.Options{To: encode.CSV})
		if err := e.SetFormat(format); err != nil {
			t.Fatal(err)
		}
		x, _ := format.Fields(format.Names()...)
		o := recordtest.CutText(format, text)
		var got [][]string
		for _, rec := range o.Records {
			values, _ := x.Read([]byte(rec), nil)
			row := make([]string, len(values))
			for i, v := range values {
				row[i] = strings.ReplaceAll(v.String(), "\r\n", "\n") // as encoding/csv does
			}
			out, _ := e.Append(nil, []byte(rec), nil)
			if back, err := read(string(out)); err != nil || !reflect.DeepEqual(back, [][]string{row}) {
				t.Fatalf("%q is written as %q", rec, out)
			}
			got = append(got, row)
		}
		empty := func(row []string) bool { return strings.Trim(strings.Join(row, ""), " \t\r\n") == "" }
		got, want = slices.DeleteFunc(got, empty), slices.DeleteFunc(want, empty)
		if o.Rejects != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q and rejects %q, want %q", got, o.Rejects, want)
		}
	})
}
