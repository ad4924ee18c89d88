package expr

import (
	"bytes"
	"math"
	"unicode"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// function is an entry in the table of functions.
type function struct {
	// usage shows how to call it, in messages.
	usage string
	// takes says how each argument is read. The last one is optional, or may be repeated, if those flags say so.
	takes             []*parameter
	optional, repeats bool

	// kind is that of the result, as in [Program.kindOf]. meaning says whether text is untyped.
	kind    value.Kind
	meaning record.Meaning
	// likeFirst says that the result is untyped text if the first argument is.
	likeFirst bool
	// varies says that the result can change even if no argument does.
	varies bool

	// eval gives the result. It is not called if an argument is null. An error makes the row a reject.
	eval func(*call) (value.Value, error)
	// choose stands in for eval in a function whose result is one of its arguments, from firstChoice
	// on. It gets them unevaluated, and the result has their kind and meaning.
	choose      func(*Program, []*node) term
	firstChoice int
}

func list(takes ...*parameter) []*parameter { return takes }

var functions = map[string]*function{
	"lower":       {usage: "lower(s)", takes: list(aText), kind: value.String, likeFirst: true, eval: changeCase(unicode.ToLower)},
	"upper":       {usage: "upper(s)", takes: list(aText), kind: value.String, likeFirst: true, eval: changeCase(unicode.ToUpper)},
	"trim":        {usage: "trim(s)", takes: list(aText), kind: value.String, likeFirst: true, eval: trim},
	"url_decode":  {usage: "url_decode(s)", takes: list(aText), kind: value.String, likeFirst: true, eval: urlDecode},
	"length":      {usage: "length(s)", takes: list(aTextOrJSON), kind: value.Float, eval: length},
	"concat":      {usage: "concat(a, b, …)", takes: list(aValue), repeats: true, kind: value.String, eval: concat},
	"contains":    {usage: "contains(s, part)", takes: list(aTextOrJSON, aText), kind: value.Bool, eval: contains},
	"starts_with": {usage: "starts_with(s, part)", takes: list(aText, aText), kind: value.Bool, eval: testText(bytes.HasPrefix)},
	"ends_with":   {usage: "ends_with(s, part)", takes: list(aText, aText), kind: value.Bool, eval: testText(bytes.HasSuffix)},
	"sha256":      {usage: "sha256(s)", takes: list(aText), kind: value.String, eval: hash},
	"substr": {
		usage: "substr(s, from[, n])", takes: list(aText, aPosition, aWhole), optional: true,
		kind: value.String, meaning: record.MeansUntyped, eval: substr,
	},
	"split_part": {
		usage: "split_part(s, sep, n)", takes: list(aText, aSeparator, aPosition),
		kind: value.String, meaning: record.MeansUntyped, eval: splitPart,
	},
	"extract": {
		usage: "extract(s, regex)", takes: list(aText, aRegex),
		kind: value.String, meaning: record.MeansUntyped, eval: extract,
	},
	"replace": {
		usage: "replace(s, regex, with)", takes: list(aText, aRegex, aReplacement),
		kind: value.String, meaning: record.MeansUntyped, eval: replace,
	},

	"abs":   {usage: "abs(x)", takes: list(aNumber), kind: value.Float, eval: abs},
	"round": {usage: "round(x[, digits])", takes: list(aNumber, aWhole), optional: true, kind: value.Float, eval: round},
	"floor": {usage: "floor(x)", takes: list(aNumber), kind: value.Float, eval: wholeBy(math.Floor)},
	"ceil":  {usage: "ceil(x)", takes: list(aNumber), kind: value.Float, eval: wholeBy(math.Ceil)},
	"log":   {usage: "log(x)", takes: list(aNumber), kind: value.Float, eval: realBy(math.Log, "logarithm")},
	"sqrt":  {usage: "sqrt(x)", takes: list(aNumber), kind: value.Float, eval: realBy(math.Sqrt, "square root")},

	"int":    {usage: "int(x)", takes: list(aQuantity), kind: value.Float, eval: toInt},
	"float":  {usage: "float(x)", takes: list(aQuantity), kind: value.Float, eval: toFloat},
	"string": {usage: "string(x)", takes: list(aValue), kind: value.String, eval: concat},
	"time": {
		usage: "time(x[, layout])", takes: list(aValue, aReadLayout), optional: true,
		kind: value.Time, meaning: record.MeansTime, eval: toTime,
	},
	"strftime": {
		usage: "strftime(t, layout)", takes: list(aTime, aWriteLayout),
		kind: value.String, meaning: record.MeansUntyped, eval: strftime,
	},
	"now": {usage: "now()", varies: true, kind: value.Time, meaning: record.MeansTime, eval: now},

	"if":       {usage: "if(condition, a, b)", takes: list(aCondition, aValue, aValue), choose: (*Program).either, firstChoice: 1},
	"coalesce": {usage: "coalesce(a, b, …)", takes: list(aValue, aValue), repeats: true, choose: (*Program).coalesce},
	"cidr":     {usage: `cidr(address, "10.0.0.0/8")`, takes: list(aText, aNetwork), kind: value.Bool, eval: cidr},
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
