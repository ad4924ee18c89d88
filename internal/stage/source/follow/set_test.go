package follow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"
)

// world is a folder of logs, and a reader of whole lines that follows them.
type world struct {
	t        rapid.TB
	dir      string
	cfg      Config
	set      *Set
	stored   Snapshot
	halves   map[*File][]byte
	got      []byte
	warnings []string
	// clock gives each write a later time than the last, however coarse the disk's own clock is.
	clock time.Time
}

func newWorld(t rapid.TB, follow bool, names ...string) *world {
	dir, err := os.MkdirTemp("", "follow")
	w := &world{t: t, dir: dir, clock: time.Now().Add(-time.Hour)}
	w.must(err)
	w.cfg = Config{Follow: follow, MinHole: 2, Log: w}
	for _, name := range names {
		w.cfg.Names = append(w.cfg.Names, w.path(name))
	}
	return w
}

func (w *world) Warn(msg string)         { w.warnings = append(w.warnings, msg) }
func (w *world) Debug(string)            {}
func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) close() {
	w.stop()
	_ = os.RemoveAll(w.dir)
}

func (w *world) stop() {
	if w.set != nil {
		text, err := json.Marshal(w.set.Snapshot())
		w.must(err)
		w.stored = Snapshot{}
		w.must(json.Unmarshal(text, &w.stored))
		w.set.Close()
		w.set = nil
	}
}

// read starts the reader if need be, and takes all that there is.
func (w *world) read() {
	var err error
	var ended []*File
	if w.set == nil {
		// Closing a watcher takes longer than all the rest of a test.
		w.set, err = newSet(w.cfg, w.stored, false)
		w.must(err)
		w.halves = map[*File][]byte{}
	}
	news := w.set.Files()
	if w.cfg.Follow {
		w.set.scanned = time.Unix(1, 0)
		ended, news, err = w.set.Poll()
		w.must(err)
	} else {
		defer w.stop()
	}
	for _, f := range ended {
		if !f.Superseded {
			w.got = append(w.got, w.halves[f]...)
		}
	}
	for _, f := range news {
		text, err := io.ReadAll(f)
		w.must(err)
		text = append(w.halves[f], text...)
		lines := text[:bytes.LastIndexByte(text, '\n')+1]
		if len(lines) > 0 {
			f.Use(lines)
		}
		f.Line += int64(bytes.Count(lines, []byte("\n")))
		w.got, w.halves[f] = append(w.got, lines...), text[len(lines):]
	}
}

func (w *world) expect(want string) {
	w.t.Helper()
	w.read()
	if string(w.got) != want {
		same := 0
		for same < min(len(w.got), len(want)) && w.got[same] == want[same] {
			same++
		}
		from := max(0, same-20)
		w.t.Fatalf("from byte %d: got %.60q, want %.60q; warnings: %q", from, w.got[from:], want[from:], w.warnings)
	}
}

func (w *world) touch(name string) {
	w.clock = w.clock.Add(100 * time.Millisecond)
	w.must(os.Chtimes(w.path(name), w.clock, w.clock))
}

func (w *world) writeAt(name string, at int64, text string) {
	f, err := os.OpenFile(w.path(name), os.O_WRONLY|os.O_CREATE, 0o600)
	w.must(err)
	defer f.Close()
	if at < 0 {
		at, _ = f.Seek(0, io.SeekEnd)
	}
	_, err = f.WriteAt([]byte(text), at)
	w.must(err)
	w.touch(name)
}

func (w *world) append(name, text string) { w.writeAt(name, -1, text) }

func (w *world) truncate(name string) {
	w.must(os.Truncate(w.path(name), 0))
	w.touch(name)
}

func (w *world) text(name string) string {
	text, err := os.ReadFile(w.path(name))
	w.must(err)
	return string(text)
}

func (w *world) rename(from, to string) { w.must(os.Rename(w.path(from), w.path(to))) }

func gzipped(text string) string {
	var b bytes.Buffer
	z, _ := gzip.NewWriterLevel(&b, gzip.HuffmanOnly)
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return b.String()
}

// compress does as gzip does, and calls between after each step.
func (w *world) compress(name string, between func()) {
	info, err := os.Stat(w.path(name))
	w.must(err)
	z := gzipped(w.text(name))
	for _, part := range []string{"", z[:len(z)/2], z[len(z)/2:]} {
		w.append(name+".gz", part)
		between()
	}
	w.must(os.Chtimes(w.path(name+".gz"), info.ModTime(), info.ModTime()))
	w.must(os.Remove(w.path(name)))
}

// A log is written and rotated in all the ways that logrotate has, while its reader looks on, lags or is down.
func TestEachLineOnceAndInOrderThroughAnyRotation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]string{"app.log", "app.log*", "once"}).Draw(t, "mode")
		w := newWorld(t, mode != "once", strings.Replace(mode, "once", "app.log", 1))
		defer w.close()
		copies, holes := rapid.Bool().Draw(t, "copytruncate"), rapid.Bool().Draw(t, "holes")
		packs := rapid.IntRange(0, 2).Draw(t, "first compressed generation")
		var want, half string
		var at int64
		lines, generations := 0, 0
		write := func(text string) {
			w.writeAt("app.log", at, text)
			at, want = at+int64(len(text)), want+text
		}
		between := func() {
			if w.set != nil && rapid.Bool().Draw(t, "look") {
				w.read()
			}
		}
		write("")
		w.read()
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			switch rapid.SampledFrom([]string{"write", "write", "rotate", "read", "stop"}).Draw(t, "step") {
			case "write":
				text := half
				for range rapid.SampledFrom([]int{1, 3, 150}).Draw(t, "lines") {
					lines++
					text += fmt.Sprintf("line %d\n", lines)
				}
				cut := len(text) - rapid.SampledFrom([]int{0, 3}).Draw(t, "held back")
				write(text[:cut])
				half = text[cut:]
			case "rotate":
				write(half)
				half = ""
				for g := generations; g > 0; g-- {
					lastBytes := map[bool]string{true: ".gz"}[packs > 0 && g >= packs]
					w.rename(fmt.Sprint("app.log.", g, lastBytes), fmt.Sprint("app.log.", g+1, lastBytes))
					between()
				}
				generations++
				if packs == 2 && generations > 1 {
					w.compress("app.log.2", between)
				}
				if text := w.text("app.log"); copies {
					w.append("app.log.1", text[:len(text)/2])
					between()
					w.append("app.log.1", text[len(text)/2:])
					between()
					w.truncate("app.log")
				} else {
					w.rename("app.log", "app.log.1")
					between()
					w.append("app.log", "")
				}
				between()
				if !copies || !holes {
					at = 0
				}
				if packs == 1 {
					w.compress("app.log.1", between)
				}
			case "read":
				w.read()
			case "stop":
				w.stop()
			}
		}
		write(half)
		w.expect(want)
		w.stop()
		w.expect(want)
		if len(w.warnings) > 0 {
			t.Fatalf("warnings: %q", w.warnings)
		}
	})
}

func TestFilesThatOnlyLookAlikeAreAllRead(t *testing.T) {
	w := newWorld(t, true, "*")
	defer w.close()
	for _, name := range []string{"w1", "w1.1"} {
		w.append(name, "hello\n")
	}
	w.expect("hello\nhello\n")
	w.append("w10", "hello\n")
	w.append("w1.2", "hello\nagain\n")
	w.expect("hello\nhello\nhello\nagain\nhello\n")
}

func TestACopyThatLacksTheLastLinesIsNotReadAgain(t *testing.T) {
	w := newWorld(t, true, "log*")
	defer w.close()
	w.append("log", "a\nb\n")
	w.expect("a\nb\n")
	w.append("log.1", "a\nb\n")
	w.append("log", "c\n")
	w.expect("a\nb\nc\n")
	w.truncate("log")
	w.append("log", "d\n")
	w.expect("a\nb\nc\nd\n")
	w.stop()
	w.expect("a\nb\nc\nd\n")
}

func TestTruncationIsSeenThoughTheFileIsLongerThanBefore(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	w.append("log", "head\nold\n")
	w.expect("head\nold\n")
	w.truncate("log")
	w.append("log", "head\nnew and longer\n")
	w.expect("head\nold\nhead\nnew and longer\n")
	if len(w.warnings) != 1 || !strings.Contains(w.warnings[0], "truncated or replaced after byte 9") {
		t.Errorf("warnings: %q", w.warnings)
	}
}

func TestAFileThatIsRotatedWhileItWaitsForItsTurn(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	w.append("log", "a\nb\n")
	var err error
	w.set, err = newSet(w.cfg, Snapshot{}, false)
	w.must(err)
	w.halves = map[*File][]byte{}
	w.append("log.1", "a\nb\n")
	w.truncate("log")
	w.append("log", "c\nd\n")
	if text, err := io.ReadAll(w.set.Files()[0]); len(text) > 0 || err != nil {
		t.Fatalf("%q, %v", text, err)
	}
	w.expect("a\nb\nc\nd\n")
}

func TestAFileThatWasOutOfSightIsNotReadAgain(t *testing.T) {
	w := newWorld(t, true, "*.log")
	defer w.close()
	w.append("a.log", "a\n")
	w.expect("a\n")
	w.stop()
	w.rename("a.log", "hidden")
	w.expect("a\n")
	w.rename("hidden", "b.log")
	w.append("b.log", "b\n")
	w.expect("a\nb\n")
}

func TestAnAwaitedFileThatComesAndIsRotatedUnseen(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	w.append("log.2", "before our time\n")
	w.expect("")
	w.stop()
	w.clock = time.Now()
	w.append("log.1", "a\n")
	w.append("log", "b\n")
	w.expect("a\nb\n")
}

func TestAnUnreadFileThatIsCompressedWhileItsReaderIsDown(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	w.append("log", "a\n")
	var err error
	w.set, err = newSet(w.cfg, Snapshot{}, false)
	w.must(err)
	w.stop()
	w.rename("log", "log.1")
	w.compress("log.1", func() {})
	w.append("log", "b\n")
	w.expect("a\nb\n")
}

func TestAFileThatIsWrittenAnewGoesOn(t *testing.T) {
	for _, follow := range []bool{false, true} {
		w := newWorld(t, follow, "log")
		defer w.close()
		text := strings.Repeat("some line\n", 200)
		w.append("log", text)
		w.expect(text)
		w.append("temp", text+"more\n")
		w.rename("temp", "log")
		w.expect(text + "more\n")
	}
}

func TestADeletedFileIsReadUntilItIsQuietAndThenClosed(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	writer, err := os.Create(w.path("log"))
	w.must(err)
	defer writer.Close()
	w.expect("")
	w.must(os.Remove(w.path("log")))
	_, _ = writer.WriteString("late\nhalf")
	w.expect("late\n")
	f := w.set.Files()[0]
	f.opened, f.changed = f.opened.Add(-grace), f.changed.Add(-grace)
	w.expect("late\nhalf")
	if len(w.set.Files()) > 0 || f.file != nil {
		t.Error("it is still open")
	}
}

func TestUTF16GoesOnInTheMiddleOfACharacter(t *testing.T) {
	w := newWorld(t, true, "log")
	defer w.close()
	for _, b := range []byte("\xff\xfe\x0a\x4e\x3d\xd8\x00\xde\n\x00b\x00\n\x00") {
		w.append("log", string([]byte{b}))
		w.read()
		if b == 'b' {
			w.stop()
		}
	}
	w.expect("上😀\nb\n")
}

func TestSkipToEndKeepsHalfALine(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	for name, text := range map[string]string{"plain": "a\nb\n" + long, "packed": gzipped("a\nb\n" + long), "one line": long} {
		w := newWorld(t, true, name)
		defer w.close()
		w.append(name, text)
		var err error
		w.set, err = NewSet(w.cfg, Snapshot{})
		w.must(err)
		f := w.set.Files()[0]
		w.must(f.SkipToEnd([]byte("\n")))
		if rest, err := io.ReadAll(f); string(rest) != long {
			t.Errorf("%s: %d bytes are left, %v", name, len(rest), err)
		}
	}
}
