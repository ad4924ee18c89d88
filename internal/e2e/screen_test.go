package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// A pane is an interactive bash in tmux, which tells what a person would see.
type pane struct {
	box *Sandbox
	// frames goes to the FIFO "in", once feed has been called.
	frames *stream.Encoder
	sent   uint64
}

func startPane(t *testing.T, columns, rows int) *pane {
	t.Helper()
	t.Parallel()
	Needs(t, "tmux")
	p := &pane{box: New(t)}
	p.box.Setenv("LC_ALL", "C.UTF-8")
	p.box.Write("rc", "PS1='$? > ' HISTFILE=\n")
	p.box.Write("tmux.conf", "set -g status off\n")
	p.tmux(fmt.Sprintf("-f tmux.conf new-session -d -x %d -y %d bash --noediting --rcfile rc -i", columns, rows))
	p.shows("0 >")
	return p
}

func (p *pane) tmux(command string) string {
	p.box.t.Helper()
	return p.box.Output("tmux -u -S tmux.socket " + command)
}

// enter types a line.
func (p *pane) enter(line string) {
	p.box.Write("keys", line+"\n")
	p.tmux(`load-buffer keys \; paste-buffer`)
}

// run starts a script from a file, so that its text takes no room on the screen.
func (p *pane) run(script string) {
	p.box.Write("script", script+"\n")
	p.enter(". ./script")
}

// shows waits until the screen, with all that has scrolled off it, is these lines. A line of "..." stands for any lines.
func (p *pane) shows(lines ...string) {
	p.box.t.Helper()
	pattern := regexp.QuoteMeta(strings.Join(lines, "\n") + "\n")
	want := regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, `\.\.\.`+"\n", `(?:.*\n)*`) + `\n*\z`)
	var got string
	matched := false
	defer func() {
		if !matched {
			p.box.t.Logf("the screen is:\n%s\nand not:\n%s", strings.TrimRight(got, "\n"), strings.Join(lines, "\n"))
		}
	}()
	Eventually(p.box.t, "the screen", func() bool {
		got = p.tmux("capture-pane -p -S -")
		matched = want.MatchString(got)
		return matched
	})
}

// feed runs a script that reads the FIFO "in", and starts a stream of aggregates there.
func (p *pane) feed(script string) {
	p.box.Output("mkfifo in")
	p.run(script)
	fifo, err := os.OpenFile(p.box.Path("in"), os.O_RDWR, 0)
	p.box.check(err)
	p.box.t.Cleanup(func() { fifo.Close() })
	format, err := record.Objects{OwnBounds: true}.Format()
	p.box.check(err)
	p.frames = stream.NewEncoder(fifo)
	p.box.check(p.frames.Header(&frame.Header{Format: format.JSON(), Windowed: true, Endless: true}))
}

// send sends the rows of a window: as a draft of that refresh, or as final if refresh is 0.
func (p *pane) send(window string, refresh uint64, rows ...string) {
	b := &frame.Batch{Records: frame.Records{Count: len(rows)}}
	b.Place.From, b.Place.To = p.sent, p.sent+1
	p.sent++
	b.Window = &frame.Window{Start: window, End: window, Counted: true, Refreshed: true, Draft: refresh, Partial: refresh > 0}
	for _, row := range rows {
		b.Records.Data = append(b.Records.Data, row+"\n"...)
	}
	p.box.check(p.frames.Batch(b))
	p.box.check(p.frames.Flush())
}

func (p *pane) fail() {
	p.box.check(p.frames.End(frame.End{Status: frame.Failed, Message: "oops"}))
}

const typed = "0 > . ./script"

func TestScreenRedrawsDrafts(t *testing.T) {
	p := startPane(t, 40, 12)
	p.feed("ss-sink --to csv <in")
	p.send("1", 1, `{"k":"a","n":1}`, `{"k":"b","n":1}`)
	p.shows(typed, "k,n", "", "a,1", "b,1")
	p.send("1", 2, `{"k":"a","n":2}`)
	p.send("2", 2, `{"k":"\u001b[2J","n":1}`)
	p.shows(typed, "k,n", "", "a,2", `\x1b[2J,1`)

	// A final window takes the place of its own draft alone.
	p.send("1", 0, `{"k":"a","n":3}`)
	p.shows(typed, "k,n", "a,3", "", `\x1b[2J,1`)
	p.send("2", 3)
	p.shows(typed, "k,n", "a,3")

	p.send("3", 4, `{"k":"c","n":1}`)
	p.fail()
	p.shows(typed, "k,n", "a,3", "", "c,1", "ss-sink: failed upstream: oops", "3 >")
}

func TestScreenShowsTheChosenFieldOfEachDraft(t *testing.T) {
	p := startPane(t, 40, 12)
	p.feed("ss-sink -r --fields k <in")
	p.send("1", 1, `{"k":"a","n":1}`, `{"k":"b","n":1}`)
	p.shows(typed, "", "a", "b")
}

func TestScreenTooSmallForTheDrafts(t *testing.T) {
	p := startPane(t, 20, 9)
	p.feed("ss-sink <in")
	var rows []string
	for i := range 1500 {
		rows = append(rows, fmt.Sprintf(`{"name":"東京タワー東京","n":%d}`, i))
	}
	p.send("1", 1, rows...)
	p.shows(typed, "", `{"name":"東京タワー`, `東京","n":0}`, `{"name":"東京タワー`, `東京","n":1}`, `{"name":"東京タワー`, `東京","n":2}`, "(1497 more lines)")
	// A picture that has filled the screen leaves no copy in its history.
	p.send("1", 2, rows[1:]...)
	p.shows(typed, "", `{"name":"東京タワー`, `東京","n":1}`, "...", "(1496 more lines)")
	p.send("1", 0, `{"n":7}`)
	p.shows(typed, `{"n":7}`)
}

func TestScreenKeepsWarnings(t *testing.T) {
	p := startPane(t, 30, 12)
	p.feed("tty >tty; ss-sink --to table <in")
	p.send("1", 1, `{"key":"a long label","n":1}`)
	p.shows(typed, "", "key           n", "a long label  1")
	p.box.Output(`echo one >"$(cat tty)"; ss-sink --to x 2>"$(cat tty)"; true`)
	p.send("1", 2, `{"key":"a long label","n":2}`)
	p.shows(typed, "one", `ss-sink: --to "x": choose json`, ", csv, tsv, table, chart, text", " or null", "", "key           n", "a long label  2")
}

func TestScreenResized(t *testing.T) {
	p := startPane(t, 40, 12)
	p.feed("seq 20; ss-sink --to chart <in")
	p.send("1", 1, `{"path":"/a/rather/long/path","n":10}`, `{"path":"/東京","n":5}`)
	p.shows("...", "19", "20", "", "path                  n", "/a/rather/long/path  10 ████████████████", "/東京                 5 ████████")
	p.tmux("resize-window -x 24")
	p.shows("...", "19", "20", "", "path            n", "/a/rather/lo…  10 ██████", "/東京           5 ███")
	p.tmux("resize-window -x 44")
	p.shows("...", "19", "20", "", "path                  n", "/a/rather/long/path  10 ████████████████████", "/東京                 5 ██████████")
}

func TestScreenSuspended(t *testing.T) {
	p := startPane(t, 60, 30)
	p.feed("ss-sink -r <in")
	p.send("1", 1, `{"n":1}`)
	p.shows(typed, "", `{"n":1}`)
	p.tmux("send-keys C-z")
	p.shows(typed, "^Z", `{"n":1}`, "...", "148 >")

	// In the background only final rows are written.
	p.enter("clear; bg >/dev/null")
	p.shows("0 >")
	p.send("1", 2, `{"n":2}`)
	p.send("1", 0, `{"n":3}`)
	p.send("2", 3, `{"n":4}`)
	p.shows(`0 > {"n":3}`)
	p.enter("fg >/dev/null")
	p.shows(`0 > {"n":3}`, "fg >/dev/null", "...")
	p.send("2", 4, `{"n":5}`)
	p.shows(`0 > {"n":3}`, "fg >/dev/null", "", `{"n":5}`)
}

func TestScreenInterruptedTwice(t *testing.T) {
	p := startPane(t, 60, 12)
	p.feed("ss-sink -q -r <in")
	p.send("1", 1, `{"n":1}`, `{"n":2}`)
	p.shows(typed, "", `{"n":1}`, `{"n":2}`)
	// The stream never ends, so it takes a second signal.
	Eventually(t, "the end of ss-sink", func() bool {
		running := p.box.Processes("ss-sink")
		for _, sink := range running {
			_ = syscall.Kill(sink.Pid, syscall.SIGTERM) // it may have ended since
		}
		return len(running) == 0
	})
	p.shows(typed, "", `{"n":1}`, `{"n":2}`, "143 >")
}

func TestScreenDumb(t *testing.T) {
	p := startPane(t, 40, 12)
	p.feed("TERM=dumb ss-sink -r <in")
	p.send("1", 1, `{"n":1}`)
	p.send("1", 2, `{"n":2}`)
	p.shows(typed, `{"n":1}`, `{"n":2}`)
}

func TestScreenFitsATable(t *testing.T) {
	p := startPane(t, 30, 20)
	p.box.Write("in.csv", "name,note,n\n東京タワーの展望台,\"\x1b[2Jgone\nfor good\",123456789.5\ne\u0301cole,👍,-7\n")
	p.run("ss-source --format csv in.csv | ss-sink --to table")
	p.shows(typed,
		"name     note               n",
		`東京タ…  \x1b[2…  123456789.5`,
		"e\u0301cole    👍              -7",
		"0 >")
}

func TestScreenOfALiveChart(t *testing.T) {
	p := startPane(t, 20, 12)
	p.box.Write("log", "a\nb\nb\n")
	p.run(`ss-source -f log | ss-window --key line --agg 'n=count()' --sort n:desc --refresh 50ms | ss-sink --to chart`)
	p.shows(typed, "", "so far", "line  n", "b     2 ████████████", "a     1 ██████")
	p.box.Append("log", "a\na\na\n")
	p.shows(typed, "", "so far", "line  n", "a     4 ████████████", "b     2 ██████")
	p.tmux("send-keys C-c")
	p.shows(typed, "so far", "line  n", "a     4 ████████████", "b     2 ██████", "0 >")
}

func TestScreenWipesTheEchoOfCtrlC(t *testing.T) {
	p := startPane(t, 40, 12)
	p.feed("ss-sink --to table <in")
	p.send("1", 0, `{"n":1}`)
	p.shows(typed, "n", "1")
	p.tmux("send-keys C-c")
	p.shows(typed, "n", "1", "^C")
	p.send("2", 0, `{"n":2}`)
	p.shows(typed, "n", "1", "2", "...")
}

func TestTableOfLiveInput(t *testing.T) {
	t.Parallel()
	job := New(t).Start(`ss-source --columns item,n | ss-sink --to table`)
	job.Send("tea 10\n")
	job.AwaitStdout("item   n\ntea   10\n")
	job.Send("cup 2\n")
	job.AwaitStdout("tea   10\ncup    2\n")
	job.Send("pot 300\n")
	job.AwaitStdout("cup    2\n\nitem    n\npot   300\n")
	job.CloseStdin()
	job.Expect(0)
}
