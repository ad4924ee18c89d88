package lex

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"id", "time", "status", "host", "hosts", "user-agent", "größe"}
	for word, want := range map[string]string{
		"tmie": "time", "stauts": "status", "STATUS": "status", "stat": "", "statsu_": "status", "hots": "host", "ID": "id", "ip": "",
		"user_agent": "user-agent", "grösse": "größe", "when": "", "": "", "time": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
