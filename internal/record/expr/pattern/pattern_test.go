package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func agreesWithRegexp(t interface{ Fatalf(string, ...any) }, pattern, text string) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return
	}
	if Matcher(re)([]byte(text)) != re.MatchString(text) {
		t.Fatalf("%q on %q: regexp says %v", pattern, text, re.MatchString(text))
	}
	got, want := NewSearch(re).find([]byte(text), 99), slices.Concat(re.FindAllStringSubmatchIndex(text, 99)...)
	if !slices.Equal(got, want) {
		t.Fatalf("%q on %q: got the bounds %v, want %v", pattern, text, got, want)
	}
}

func TestMatcherAgreesWithRegexp(t *testing.T) {
	joined := func(most int, pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
	}
	patterns := joined(6, "a", "b", "K", "é", "|", "^", "$", "?", "+", ".", "(?i)", "(?m)", "(a|bk)", "[aK]", `\b`, `\x{fffd}`)
	texts := joined(4, "a", "A", "b", "k", "K", "\u212a", "é", "É", "\n", "\xff")
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			pattern := patterns.Draw(t, "pattern")
			for range 10 {
				agreesWithRegexp(t, pattern, texts.Draw(t, "text"))
			}
		}
	})
}

func TestTrackerAgreesWithRegexp(t *testing.T) {
	var pattern func(t *rapid.T, depth int) string
	pattern = func(t *rapid.T, depth int) (text string) {
		for range rapid.IntRange(0, 3).Draw(t, "parts") {
			atom := rapid.SampledFrom([]string{"(", "(", "(?:", "(?i:", "a", "b", "ab", ".", "[ab]", "[^a]", `\w`, `\b`, "^", "$", "(?m:$)"}).Draw(t, "atom")
			if atom[0] == '(' && !strings.HasSuffix(atom, ")") {
				if depth == 0 {
					continue
				}
				atom += pattern(t, depth-1) + ")"
			}
			text += atom + rapid.SampledFrom([]string{"", "", "", "|", "?", "??", "*", "*?", "+", "+?", "{2}", "{0,2}", "{1,2}?", "{2,}?"}).Draw(t, "count")
		}
		return text
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			pattern := pattern(t, 2)
			for range 5 {
				agreesWithRegexp(t, pattern, rapid.StringOfN(rapid.RuneFrom([]rune("aabB \n")), 0, 8, -1).Draw(t, "text"))
			}
		}
	})
}

func TestTrackerGivesUpOnCostlyText(t *testing.T) {
	text := strings.Repeat("a", 5000)
	for _, pattern := range []string{`a*a*a*a*\W`, `(a?){25}a{25}\d`, `a+?a+?a+?$`, `(a|aa){1,20}\W`} {
		if _, ok := newTracker(regexp.MustCompile(pattern)).appendMatches(nil, []byte(text+"b-"), 1); ok {
			t.Errorf("%s: it did not give up", pattern)
		}
		agreesWithRegexp(t, pattern, text)
	}
}

func FuzzMatcher(f *testing.F) {
	for _, pattern := range []string{`bot|crawl`, `(?i)bot|k`, `\.(png|jpe?g)$`, `^/api/\d+`, `^(GET|HEAD)$`, `[45]\d.*x`, `^/(\w+?)(/\d){1,2}\b`} {
		f.Add(pattern, "/api/1/Bot.jpeg")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) { agreesWithRegexp(t, pattern, text) })
}
