// Package builtin holds the functions of expressions. Each is one entry in a table.
package builtin

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// Function is an entry in the table of functions.
type Function struct {
	// Usage shows how to call it, in messages.
	Usage string
	// takes says how each argument is read. The last one is optional, or may be repeated, if those flags say so.
	takes             []*parameter
	optional, repeats bool

	// Kind is that of the result, where Float stands for any number. Meaning says whether text is untyped.
	Kind    value.Kind
	Meaning record.Meaning
	// LikeFirst says that the result is untyped text if the first argument is.
	LikeFirst bool
	// Varies says that the result can change even if no argument does.
	Varies bool

	// eval gives the result. It is not called if an argument is null. An error makes the row a reject.
	eval func(*Call) (value.Value, error)
	// Chooses says that the result is one of the arguments from FirstChoice on, and has their kind and meaning. Such a
	// function has no eval, as package expr evaluates only the arguments that it needs.
	Chooses     bool
	FirstChoice int
}

func list(takes ...*parameter) []*parameter { return takes }

var functions = map[string]*Function{
	"lower":       {Usage: "lower(s)", takes: list(aText), Kind: value.String, LikeFirst: true, eval: changeCase(unicode.ToLower)},
	"upper":       {Usage: "upper(s)", takes: list(aText), Kind: value.String, LikeFirst: true, eval: changeCase(unicode.ToUpper)},
	"trim":        {Usage: "trim(s)", takes: list(aText), Kind: value.String, LikeFirst: true, eval: trim},
	"url_decode":  {Usage: "url_decode(s)", takes: list(aText), Kind: value.String, LikeFirst: true, eval: urlDecode},
	"length":      {Usage: "length(s)", takes: list(aTextOrJSON), Kind: value.Float, eval: length},
	"concat":      {Usage: "concat(a, b, …)", takes: list(aValue), repeats: true, Kind: value.String, eval: concat},
	"contains":    {Usage: "contains(s, part)", takes: list(aTextOrJSON, aText), Kind: value.Bool, eval: contains},
	"starts_with": {Usage: "starts_with(s, part)", takes: list(aText, aText), Kind: value.Bool, eval: testText(bytes.HasPrefix)},
	"ends_with":   {Usage: "ends_with(s, part)", takes: list(aText, aText), Kind: value.Bool, eval: testText(bytes.HasSuffix)},
	"sha256":      {Usage: "sha256(s)", takes: list(aText), Kind: value.String, eval: hash},
	"substr": {
		Usage: "substr(s, from[, n])", takes: list(aText, aPosition, aWhole), optional: true,
		Kind: value.String, Meaning: record.MeansUntyped, eval: substr,
	},
	"split_part": {
		Usage: "split_part(s, sep, n)", takes: list(aText, aSeparator, aPosition),
		Kind: value.String, Meaning: record.MeansUntyped, eval: splitPart,
	},
	"extract": {
		Usage: "extract(s, regex)", takes: list(aText, aRegex),
		Kind: value.String, Meaning: record.MeansUntyped, eval: extract,
	},
	"replace": {
		Usage: "replace(s, regex, with)", takes: list(aText, aRegex, aReplacement),
		Kind: value.String, Meaning: record.MeansUntyped, eval: replace,
	},

	"abs":   {Usage: "abs(x)", takes: list(aNumber), Kind: value.Float, eval: abs},
	"round": {Usage: "round(x[, digits])", takes: list(aNumber, aWhole), optional: true, Kind: value.Float, eval: round},
	"floor": {Usage: "floor(x)", takes: list(aNumber), Kind: value.Float, eval: wholeBy(math.Floor)},
	"ceil":  {Usage: "ceil(x)", takes: list(aNumber), Kind: value.Float, eval: wholeBy(math.Ceil)},
	"log":   {Usage: "log(x)", takes: list(aNumber), Kind: value.Float, eval: realBy(math.Log, "logarithm")},
	"sqrt":  {Usage: "sqrt(x)", takes: list(aNumber), Kind: value.Float, eval: realBy(math.Sqrt, "square root")},

	"int":    {Usage: "int(x)", takes: list(aQuantity), Kind: value.Float, eval: toInt},
	"float":  {Usage: "float(x)", takes: list(aQuantity), Kind: value.Float, eval: toFloat},
	"string": {Usage: "string(x)", takes: list(aValue), Kind: value.String, eval: concat},
	"time": {
		Usage: "time(x[, layout])", takes: list(aValue, aReadLayout), optional: true,
		Kind: value.Time, Meaning: record.MeansTime, eval: toTime,
	},
	"strftime": {
		Usage: "strftime(t, layout)", takes: list(aTime, aWriteLayout),
		Kind: value.String, Meaning: record.MeansUntyped, eval: strftime,
	},
	"now": {Usage: "now()", Varies: true, Kind: value.Time, Meaning: record.MeansTime, eval: now},

	"if":       {Usage: "if(condition, a, b)", takes: list(aValue, aValue, aValue), Chooses: true, FirstChoice: 1},
	"coalesce": {Usage: "coalesce(a, b, …)", takes: list(aValue, aValue), repeats: true, Chooses: true},
	"cidr":     {Usage: `cidr(address, "10.0.0.0/8")`, takes: list(aText, aNetwork), Kind: value.Bool, eval: cidr},
}

// Lookup returns the function of that name, or nil.
func Lookup(name string) *Function { return functions[name] }

// Names returns the names of all functions, in order.
func Names() []string { return slices.Sorted(maps.Keys(functions)) }

// Instead returns what to write for another language's function or aggregate, or "".
func Instead(name string) string {
	for names, ours := range foreign {
		if slices.Contains(strings.Fields(names), strings.ToLower(name)) {
			return ours
		}
	}
	return ""
}

// foreign says what to write for the functions of SQL, awk, jq and Miller. Each key is a list of names.
var foreign = map[string]string{
	"avg average":              "mean(x)",
	"std stdev stddev_samp sd": "stddev(x)",
	"var variance var_samp":    "stddev(x) * stddev(x)",
	"percentile percentile_cont quantile quantile_cont": "p95(x), or any from p0 to p100",
	"distinct distinct_count uniq dc nunique":           "count_distinct(x)",
	"total add":                                          "sum(x)",
	"any_value":                                          "first(x)",
	"least fmin":                                         "if(a < b, a, b)",
	"greatest fmax":                                      "if(a > b, a, b)",
	"len strlen size char_length":                        "length(s)",
	"tolower lcase lowercase ascii_downcase":             "lower(s)",
	"toupper ucase uppercase ascii_upcase":               "upper(s)",
	"strip ltrim rtrim":                                  "trim(s)",
	"substring left right slice mid":                     "substr(s, from, n)",
	"split splitax string_split":                         "split_part(s, sep, n)",
	"index instr strpos includes":                        "contains(s, part)",
	"regexp_extract regex_extract regextract capture":    "extract(s, regex)",
	"regexp_replace regex_replace sub gsub gensub":       "replace(s, regex, with)",
	"match matches test regexp_matches regexp_like like": `s =~ "regex"`,
	"ceiling":                             "ceil(x)",
	"ln":                                  "log(x)",
	"log10":                               "log(x) / log(10)",
	"log2":                                "log(x) / log(2)",
	"trunc integer toint epoch unixepoch": "int(x)",
	"number tonumber double":              "float(x)",
	"str tostring text":                   "string(x)",
	"cast":                                "int(x), float(x), string(x) or time(x)",
	"strptime to_timestamp timestamp datetime fromdate": "time(x, layout)",
	"date date_format date_trunc to_char hour day year": `strftime(t, "%F %H"), with the layout that you need`,
	"systime current_timestamp":                         "now()",
	"iif ifelse case":                                   "if(condition, a, b)",
	"ifnull nvl default":                                "coalesce(a, b)",
	"isnull is_null":                                    "x == null",
	"md5 sha1 hash":                                     "sha256(s)",
	"unquote urldecode":                                 "url_decode(s)",
	"cidrmatch cidr_match":                              `cidr(address, "10.0.0.0/8")`,
	"mod":                                               "a % b",
	"not":                                               "!(condition)",
	"in":                                                "x in (a, b)",
}
