package timeparse

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// acceptedDirectives tries every character with every flag, width and modifier.
func acceptedDirectives() (accepted []string) {
	for _, flag := range []string{"", "-", "_", "0", "^", "#", "+", "^_"} {
		for _, width := range []string{"", "1", "2", "3", "4", "6", "9", "12"} {
			for _, modifier := range []string{"", "E", "O", ":", "::", ":::", "::::"} {
				for letter := '!'; letter <= '~'; letter++ {
					directive := "%" + flag + width + modifier + string(letter)
					if _, err := ParseStrftime(directive); err == nil {
						accepted = append(accepted, directive)
					}
				}
			}
		}
	}
	return accepted
}

func TestEachDirectiveIsAsDateGivesItOrRefused(t *testing.T) {
	if version, _ := exec.Command("date", "--version").Output(); !strings.Contains(string(version), "GNU") {
		t.Skip("this needs GNU date")
	}
	directives := acceptedDirectives()
	for _, usual := range strings.Fields("%F %T %N %3N %q %Ey %Od %-d %_H %^b %:z %s %G %V %%") {
		if !slices.Contains(directives, usual) {
			t.Errorf("%s is refused", usual)
		}
	}
	text := strings.Join(directives, "|")
	layout, err := ParseStrftime(text)
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for zone, minutes := range map[string]int{"UTC0": 0, "AAA-2": 120, "AAA-5:45": 345, "AAA3:30": -210, "AAA0:30": -30, "AAA11": -660} {
		var input strings.Builder
		var times []time.Time
		for i := range 200 {
			when := time.Unix(r.Int64N(6e9)-2e9, r.Int64N(1e9)>>r.IntN(30))
			if i%4 == 0 { // Weeks are hardest to number around New Year.
				when = time.Date(1990+i/4, 1, r.IntN(9)-3, r.IntN(3)*12, 0, 0, 0, time.UTC)
			}
			times = append(times, when.In(time.FixedZone("", minutes*60)))
			fmt.Fprintln(&input, when.UTC().Format(time.RFC3339Nano))
		}
		date := exec.Command("date", "-f", "-", "+"+text+"|;")
		date.Env, date.Stdin = []string{"LC_ALL=C", "TZ=" + zone}, strings.NewReader(input.String())
		out, err := date.Output()
		if err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(string(out), "|;\n")
		for i, when := range times {
			want := strings.Split(lines[i], "|")
			for j, got := range strings.Split(string(layout.Append(nil, when)), "|") {
				if got != want[j] {
					t.Errorf("%s of %v is %q, but date gives %q", directives[j], when, got, want[j])
				}
			}
			if t.Failed() {
				return
			}
		}
	}
}
