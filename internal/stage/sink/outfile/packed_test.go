package outfile

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/pack"
)

var packedNames = []string{"out.gz", "out.zst"}

// unpackAll returns what can be read of the members in data.
func unpackAll(p *pack.Packing, data []byte) (string, error) {
	r, err := p.Unpack(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func unpacksTo(t tester, path, want string) {
	t.Helper()
	p, _ := pack.ByName(path)
	data, err := os.ReadFile(path)
	must(t, err)
	if got, err := unpackAll(p, data); got != want || err != nil || len(data) == 0 {
		t.Fatalf("the %d bytes of %s unpack to %.200q (%v), want %.200q", len(data), path, got, err, want)
	}
}

// oneMember compresses text as other programs do: in one member, however long it is.
func oneMember(t tester, name string, text []byte) []byte {
	if filepath.Ext(name) == ".zst" {
		w, err := zstd.NewWriter(nil, zstd.WithWindowSize(pack.MaxMember))
		must(t, err)
		return w.EncodeAll(text, nil)
	}
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	put(t, w, string(text))
	must(t, w.Close())
	return member.Bytes()
}

func appender(t tester, path string) *File {
	f := New(path, Options{Append: true})
	must(t, f.Restore(&frame.Header{}, nil))
	return f
}

func TestAppendingBehindATornMemberKeepsAllThatCanBeRead(t *testing.T) {
	for _, name := range packedNames {
		p, _ := pack.ByName(name)
		path := filepath.Join(t.TempDir(), name)
		whole := p.Pack(p.Pack(nil, []byte("one\n")), []byte(strings.Repeat("two and three\n", 9)))
		for length := range len(whole) + 1 {
			must(t, os.WriteFile(path, whole[:length], 0o666))
			f := appender(t, path)
			put(t, f, "new\n")
			must(t, f.Close())
			old, _ := unpackAll(p, whole[:length])
			if old != "" && !strings.HasSuffix(old, "\n") {
				old += "\n"
			}
			unpacksTo(t, path, old+"new\n")
		}
	}
}

func TestWhatIsNotJustTornIsLeftAlone(t *testing.T) {
	noise := make([]byte, 2*pack.MaxMember)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, name := range packedNames {
		p, _ := pack.ByName(name)
		member, large := string(p.Pack(nil, []byte("one\n"))), string(oneMember(t, name, noise))
		for what, was := range map[string]string{
			"a scrap of text":     member + "x\n",
			"a line of text":      member + "a line of some length\n",
			"padding":             member + strings.Repeat("\x00", 512),
			"a large torn member": large[:len(large)-100],
			"another packing":     "\xfd7zXZ\x00\x00\x04 and so on",
		} {
			path := filepath.Join(t.TempDir(), name)
			intrude(t, path, was)
			f := appender(t, path)
			if _, err := f.Write([]byte("new\n")); err == nil || !strings.Contains(err.Error(), "move it away") {
				t.Errorf("%s with %s: %v", name, what, err)
			}
			must(t, f.Close())
			holds(t, path, was)
		}
	}
}

func TestAColleagueThatDiesWithinAWriteHidesNothing(t *testing.T) {
	for _, name := range packedNames {
		for _, h := range []*frame.Header{{}, behindQueue} {
			f := New(filepath.Join(t.TempDir(), name), Options{Append: true})
			must(t, f.Restore(h, nil))
			put(t, f, "1\n")
			intrude(t, f.path, string(f.packing.Pack(nil, []byte("2\n"))))
			intrude(t, f.path, string(f.packing.Pack(nil, []byte("lost\n"))[:6]))
			put(t, f, "3\n")
			must(t, f.Close())
			unpacksTo(t, f.path, "1\n2\n3\n")
		}
	}
}

func TestACompressedFileIsResumedAfterAnyCrash(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		path := filepath.Join(t.TempDir(), rapid.SampledFrom(packedNames).Draw(rt, "name"))
		var (
			f           *File
			note        []byte
			want, noted string
		)
		start := func() {
			f, want = New(path, Options{}), noted
			must(rt, restore(f, underState, note))
			note = takeNote(rt, f)
		}
		start()
		for n, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"write", "write", "note", "crash", "power cut", "end"}), 0, 12).Draw(rt, "steps") {
			switch step {
			case "write":
				want += fmt.Sprintln(n)
				put(rt, f, fmt.Sprintln(n))
			case "note":
				note, noted = takeNote(rt, f), want
			case "end":
				must(rt, f.Close())
				unpacksTo(rt, path, want)
				start()
			default:
				if step == "power cut" && f.tag.From > f.noted.Length {
					must(rt, f.file.Truncate(rapid.Int64Range(f.noted.Length, f.tag.From).Draw(rt, "length")))
				}
				must(rt, f.file.Close())
				if f.turns != nil {
					must(rt, f.turns.Close())
				}
				start()
			}
		}
		must(rt, f.Close())
		unpacksTo(rt, path, want)
	})
}

func TestAFormerFileThatLosesAllIsAnEmptyArchive(t *testing.T) {
	dir := t.TempDir()
	old := New(filepath.Join(dir, "monday.gz"), Options{})
	must(t, old.Restore(underState, nil))
	note := takeNote(t, old)
	put(t, old, "1\n")
	must(t, old.file.Close())
	f := New(filepath.Join(dir, "tuesday.gz"), Options{})
	must(t, restore(f, underState, note))
	must(t, f.Close())
	unpacksTo(t, old.path, "")
}

func TestMembersThatACopyLacksAreWrittenAgainWhole(t *testing.T) {
	for _, name := range packedNames {
		for ending, ofNext := range map[string]int64{".1": 0, ".2": 7, ".1.gz": 0} {
			f := New(filepath.Join(t.TempDir(), name), Options{})
			must(t, f.Restore(underState, nil))
			must(t, f.SetHeaderRow([]byte("n\n")))
			put(t, f, "1\n")
			copied := f.size + ofNext
			put(t, f, "2\n")
			data, err := os.ReadFile(f.path)
			must(t, err)
			data = data[:copied]
			if again, _ := pack.ByName(ending); again != nil {
				data = again.Pack(nil, data)
			}
			intrude(t, f.path+ending, string(data))
			must(t, os.Truncate(f.path, 0))
			put(t, f, "3\n")
			must(t, f.Close())
			unpacksTo(t, f.path, "n\n2\n3\n")
		}
	}
}
