package view

import (
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/wire"
)

func TestTextFromOtherHostsStaysText(t *testing.T) {
	const odd = "a\"b\\\n\x1b[2J"
	s := &wire.Status{
		Queues: []wire.QueueStatus{{Name: "q", WaitsFor: odd, Writing: []wire.Pipeline{{Stages: []frame.Stage{{Tool: odd, Name: odd, Host: odd}}}}}},
		Peers:  []wire.PeerStatus{{Address: odd}},
	}
	for text, want := range map[string]string{Table(s, Style{}): `a"b\??[2J`, Dot(s): `"a\"b\\??[2J"`, Metrics(s): `{peer="a\"b\\??[2J"} 0`} {
		if strings.Contains(text, "\x1b") || !strings.Contains(text, want) {
			t.Errorf("want %s in:\n%s", want, text)
		}
	}
}

func TestScreenFitsTheTerminal(t *testing.T) {
	got := Screen(red+"a long line"+reset+"\n2\n3\n4\n5\n", 6, 4)
	if want := "\x1b[H\x1b[2K" + red + "a long" + reset + "\n\x1b[2K2\n\x1b[2K... an\n\x1b[J"; got != want {
		t.Errorf("got %q", got)
	}
}
