// Package view shows a hub's status: as a table, a graph and metrics.
package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"shellstreaming/internal/queue/hub/wire"
)

// Style says how to draw a table.
type Style struct {
	Colour bool
	// Before, if set, is an earlier status, and Since is its age. They give the links' rates.
	Before *wire.Status
	Since  time.Duration
}

const (
	plain  = ""
	bold   = "\x1b[1m"
	faint  = "\x1b[2m"
	red    = "\x1b[31m"
	yellow = "\x1b[33m"
	reset  = "\x1b[0m"
)

type row struct {
	colour string
	cells  []string
}

// Table returns the hub, its queues and its links, for people to read.
func Table(s *wire.Status, style Style) string {
	var b strings.Builder
	style.line(&b, plain, headline(s.Hub))
	if s.Hub.Trouble != "" {
		style.line(&b, red, s.Hub.Trouble)
	}
	b.WriteByte('\n')
	rows := []row{{bold, []string{"QUEUE", "IN/S", "OUT/S", "WAITING", "SIZE", "UNFINISHED", "WRITERS", "READERS", "WANTED", "STATE"}}}
	var reasons []row
	for _, q := range s.Queues {
		readers := strconv.Itoa(q.Readers)
		if q.Standbys > 0 {
			readers += "+" + strconv.Itoa(q.Standbys)
		}
		colour, state := queueState(q)
		rows = append(rows, row{colour, []string{
			q.Name, amount(q.In.Rate), amount(q.Out.Rate), strconv.Itoa(q.Waiting), size(q.WaitingBytes), strconv.Itoa(q.Unfinished),
			strconv.Itoa(q.Writers), readers, strconv.Itoa(q.ReadersWanted), state,
		}})
		// Reasons are long, and go below.
		if q.Failure != "" {
			reasons = append(reasons, row{red, []string{q.Name + " has failed: " + q.Failure}})
		} else if q.WaitsFor != "" && s.Hub.Trouble == "" {
			reasons = append(reasons, row{plain, []string{q.Name + " waits for " + q.WaitsFor}})
		}
	}
	if len(s.Queues) == 0 {
		b.WriteString("no queues\n")
	} else {
		style.columns(&b, rows)
	}
	if len(reasons) > 0 {
		b.WriteByte('\n')
		style.columns(&b, reasons)
	}
	if len(s.Peers) > 0 {
		b.WriteByte('\n')
		style.columns(&b, style.peerRows(s.Peers))
	}
	return b.String()
}

func headline(h wire.HubStatus) string {
	text := "hub on " + h.Host
	if h.Home {
		text = "home " + text
	}
	if h.Address != "" {
		text += " at " + h.Address
	}
	text += fmt.Sprintf(", pid %d: memory %s of %s", h.PID, size(h.Memory), size(h.MaxMemory))
	if h.Dir != "" {
		text += fmt.Sprintf(", disk %s of %s", size(h.Disk), size(h.MaxDisk))
	} else if h.Disk > 0 {
		text += fmt.Sprintf(", %s spilled", size(h.Disk))
	}
	return text
}

func queueState(q wire.QueueStatus) (colour, text string) {
	switch {
	case q.Failure != "":
		colour, text = red, "failed"
	case q.Ended:
		colour, text = faint, "ended"
	case q.Bottleneck:
		colour, text = yellow, "BOTTLENECK"
	case q.WaitsFor != "":
		text = "waits"
	case q.Waiting+q.Unfinished == 0 && q.In.Rate == 0:
		text = "idle"
	default:
		text = "flows"
	}
	if q.Dead > 0 {
		colour, text = red, fmt.Sprintf("%s, %d dead", text, q.Dead)
	}
	return colour, text
}

func (style Style) peerRows(peers []wire.PeerStatus) []row {
	head := []string{"PEER", "SENT", "RECEIVED"}
	if style.Before != nil {
		head = append(head, "SENT/S", "RECEIVED/S")
	}
	rows := []row{{bold, append(head, "LINK")}}
	for _, p := range peers {
		r := row{cells: []string{p.Address, size(int64(p.BytesSent)), size(int64(p.BytesReceived))}}
		if style.Before != nil {
			was := p
			for _, old := range style.Before.Peers {
				if old.Address == p.Address && old.BytesSent <= p.BytesSent && old.BytesReceived <= p.BytesReceived {
					was = old
				}
			}
			rate := func(n uint64) string { return size(int64(float64(n) / style.Since.Seconds())) }
			r.cells = append(r.cells, rate(p.BytesSent-was.BytesSent), rate(p.BytesReceived-was.BytesReceived))
		}
		state := "up"
		if !p.Connected {
			r.colour, state = red, "lost"
		} else if p.Relayed {
			state = "through the home"
		}
		if p.Home {
			state += " (home)"
		}
		r.cells = append(r.cells, state)
		rows = append(rows, r)
	}
	return rows
}

// columns writes rows whose first and last cells are text, and the rest numbers.
func (style Style) columns(b *strings.Builder, rows []row) {
	widths := make([]int, len(rows[0].cells))
	for _, r := range rows {
		for i, cell := range r.cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, r := range rows {
		text := ""
		for i, cell := range r.cells {
			switch i {
			case len(widths) - 1:
				text += cell
			case 0:
				text += fmt.Sprintf("%-*s  ", widths[i], cell)
			default:
				text += fmt.Sprintf("%*s  ", widths[i], cell)
			}
		}
		style.line(b, r.colour, text)
	}
}

func (style Style) line(b *strings.Builder, colour, text string) {
	text = harmless(text)
	if style.Colour && colour != plain {
		text = colour + text + reset
	}
	b.WriteString(text + "\n")
}

// harmless replaces what a terminal might obey: names and messages come from other hosts.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return '?'
		}
		return r
	}, text)
}

// Screen returns the text that draws table over the last one on a terminal, cut to the terminal's size.
func Screen(table string, width, height int) string {
	lines := strings.Split(strings.TrimSuffix(table, "\n"), "\n")
	if height > 2 && len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("... and %d more lines", len(lines)-height+2))
	}
	var b strings.Builder
	b.WriteString("\x1b[H")
	for _, line := range lines {
		colour := ""
		if strings.HasPrefix(line, "\x1b") {
			n := strings.IndexByte(line, 'm') + 1
			colour, line = line[:n], strings.TrimSuffix(line[n:], reset)
		}
		if runes := []rune(line); width > 0 && len(runes) > width {
			line = string(runes[:width])
		}
		if colour != "" {
			line = colour + line + reset
		}
		b.WriteString("\x1b[2K" + line + "\n")
	}
	return b.String() + "\x1b[J"
}

func scaled(n, step float64, units string) string {
	unit := ""
	for i := 0; n >= 999.5 && i < len(units); i++ {
		n, unit = n/step, units[i:i+1]
	}
	if n < 9.95 && n != float64(int(n)) {
		return strconv.FormatFloat(n, 'f', 1, 64) + unit
	}
	return strconv.FormatFloat(n, 'f', 0, 64) + unit
}

func amount(n float64) string { return scaled(n, 1000, "kMG") }
func size(n int64) string     { return scaled(float64(n), 1024, "KMGT") }
