package logfmt_test

import (
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/value"
)

func TestLogfmtBackslashes(t *testing.T) {
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxLogfmt},
		`dir="C:\temp\logs"`, `{"dir":"C:\\temp\\logs"}`,
		`dir="C:\temp\new"`, `{"dir":"C:\\temp\\new"}`,
		`dir="C:\\temp\\new"`, `{"dir":"C:\\temp\\new"}`,
		`dir=C:\temp\new`, `{"dir":"C:\\temp\\new"}`,
		`dir="C:\temp\" up="D:\" a="b"`, `{"dir":"C:\\temp\\","up":"D:\\","a":"b"}`,
		`dir="\\nas\temp"`, `{"dir":"\\\\nas\\temp"}`,
		`msg="no \"d:\files\" here"`, `{"msg":"no \"d:\\files\" here"}`,
		`re="\d+\t\w"`, `{"re":"\\d+\\t\\w"}`,
		`msg="failed:\n\tat C:\\x\x1b"`, `{"msg":"failed:\n\tat C:\\x\\x1b"}`,
		`msg="plan C:\n\tgo"`, `{"msg":"plan C:\n\tgo"}`)
}

func TestLogfmtUserHasNoBackspace(t *testing.T) {
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxLogfmt}, `u="CORP\bob"`, `{"u":"CORP\\bob"}`)
}

func TestLogfmtKeys(t *testing.T) {
	s := record.Spec{Syntax: record.SyntaxLogfmt, Types: recordtest.Types(t, "n_2", "int")}
	recordtest.ExpectJSON(t, s,
		`"my key"=v "a=\"b\""="c d"`, `{"my key":"v","a=\"b\"":"c d"}`,
		`n=1 n=2`, `{"n":"1","n_2":2}`,
		`n=1 n=x`, `! 1: n_2: "x" is not an int…`,
		`a=1 "words"`, `! 1: not logfmt: no key at…`)
	recordtest.Expect(t, s, recordtest.Only("my key", "a", "a_2", "a_3"),
		`a=1 "my key"=v a=2`, `{"my key":"v","a":"1","a_2":"2","a_3":null}`,
		`a=1 a=2 a_2=own`, `{"my key":null,"a":"1","a_2":"own","a_3":"2"}`)
}

func TestLogfmt(t *testing.T) {
	s := record.Spec{Syntax: record.SyntaxLogfmt, Types: recordtest.Types(t, "n", "int")}
	recordtest.ExpectJSON(t, s,
		`a=007 msg="say \"hi\"\n" n=3 url=/x?y=1 e= debug`, `{"a":"007","msg":"say \"hi\"\n","n":3,"url":"/x?y=1","e":"","debug":true}`,
		`a=1 a=2`, `{"a":"1","a_2":"2"}`,
		`n=1 n=x n`, `{"n":1,"n_2":"x","n_3":true}`,
		`n=x`, `! 1: n: "x" is not an int…`,
		`a="open`, "! 1: not logfmt: the quotes…",
		`just words`, "! 1: not logfmt: it has no key=value",
		strings.Repeat("a=1 ", value.MaxFields+1), "! 1: has more fields than the limit of 16384")
	recordtest.Expect(t, s, recordtest.Only("n", "gone", "line"), `n=3`, `{"n":3,"gone":null,"line":"n=3"}`)
}

func FuzzLogfmt(f *testing.F) {
	recordtest.FuzzSyntax(f, record.Spec{Syntax: record.SyntaxLogfmt, Types: recordtest.Types(f, "n", "float:,")}, recordtest.Samples(f)["logfmt"].Line, `n=1.234,5 a="\u00e9\"" a b`, "n= n", `"a b"="C:\\t\" c="\d"`)
}
