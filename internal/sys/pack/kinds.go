package pack

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// HeadSize is the most bytes that Check needs: the header of a tar archive.
const HeadSize = 512

// kind is a kind of file that is not text, and is not unpacked here.
type kind struct {
	name string
	// is recognises the first bytes. It must require a byte that no text has in that place.
	is func(head []byte) bool
	// One of these is set. filter is a command that turns its stdin into text. command does the same for FILE, where it
	// needs to seek. advice is for the kinds that have neither.
	filter, command, advice string
}

var lz4 = kind{name: "lz4", is: startsWith(lz4Magic, "\x02\x21\x4c\x18"), filter: "lz4 -dc"}

// kinds is tried in order, so the documents that are zip archives come before zip itself.
var kinds = []kind{
	{name: "frames", is: startsWith("\x89SSF\r\n"), advice: "give it straight to the next tool, with -i"},
	{name: "a tar archive", is: isTar, filter: "tar -xOf -"},
	{name: "an Office document, such as xlsx", is: zipOf("[Content_Types].xml", "_rels/", "docProps/", "xl/"), filter: "in2csv -f xlsx"},
	{name: "an old Office document, such as xls", is: startsWith("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), filter: "in2csv -f xls"},
	{name: "an OpenDocument file, such as ods", is: zipOf("mimetypeapplication/vnd.oasis"), advice: "save it as CSV"},
	{name: "a zip archive", is: startsWith(zipMagic, "PK\x05\x06", "PK\x07\x08"), command: "unzip -p FILE"},
	{name: "a 7z archive", is: startsWith(sevenZipMagic), command: "7z x -so FILE"},
	{name: "a rar archive", is: startsWith("Rar!\x1a\x07"), command: "bsdtar -xOf FILE"},
	lz4,
	{name: "compress (.Z)", is: magic{bytes: "\x1f\x9d\x00", mask: "\xff\xff\x60"}.starts, filter: "gzip -dc"},
	{name: "lzip", is: startsWith(lzipMagic), filter: "lzip -dc"},
	{name: "lzma", is: isLzma, filter: "xz -dc --format=lzma"},
	{name: "lzop", is: startsWith("\x89LZO\x00"), filter: "lzop -dc"},
	{name: "snappy", is: startsWith("\xff\x06\x00\x00sNaPpY"), filter: "snzip -dc"},
	{name: "Parquet", is: startsWith("PAR1\x15"), command: `duckdb -csv -c "from read_parquet('/dev/stdin')" <FILE`},
	{name: "Avro", is: startsWith("Obj\x01"), command: "avrocat FILE"},
	{name: "Arrow", is: startsWith("ARROW1\x00\x00"), advice: "export it as CSV or JSON Lines"},
	{name: "an SQLite database", is: startsWith("SQLite format 3\x00"), command: "sqlite3 -csv -header FILE 'select * from TABLE'"},
}

func startsWith(magics ...string) func([]byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(magics, func(m string) bool { return bytes.HasPrefix(head, []byte(m)) })
	}
}

// zipOf recognises the zip archives whose first entry has a name that starts with one of these.
func zipOf(names ...string) func([]byte) bool {
	const nameAt = 30
	return func(head []byte) bool {
		return len(head) > nameAt && startsWith(zipMagic)(head) && startsWith(names...)(head[nameAt:])
	}
}

// isTar goes by the header's checksum, since the oldest archives have no magic, and a text may have "ustar" anywhere.
func isTar(head []byte) bool {
	const sumAt, sumEnd = 148, 156
	if len(head) < HeadSize || head[HeadSize-1] != 0 {
		return false
	}
	var sum uint64
	for i, b := range head[:HeadSize] {
		if i >= sumAt && i < sumEnd {
			b = ' '
		}
		sum += uint64(b)
	}
	stated, err := strconv.ParseUint(strings.Trim(string(head[sumAt:sumEnd]), " \x00"), 8, 64)
	return err == nil && stated == sum
}

// isLzma goes by the values in the header, since the format has no magic.
func isLzma(head []byte) bool {
	const headerSize, usualSettings, maxSettings = 13, 0x5d, 224
	if len(head) <= headerSize || head[0] > maxSettings || head[headerSize] != 0 {
		return false
	}
	dictionary, size := binary.LittleEndian.Uint32(head[1:]), binary.LittleEndian.Uint64(head[5:])
	// A dictionary's size is a power of two, or three times one.
	if odd := dictionary >> bits.TrailingZeros32(dictionary); dictionary < 4096 || odd > 3 {
		return false
	}
	return size == math.MaxUint64 || size > 0 && size < 1<<38 && head[0] == usualSettings
}

// Check returns a *NotText if head is the start of an archive or the like. layers are the packings that have been taken
// off to get head, outermost first.
func Check(head []byte, layers ...string) error {
	for i := range kinds {
		if kinds[i].is(head) {
			return &NotText{kind: &kinds[i], layers: layers}
		}
	}
	return nil
}

// NotText is the error for input that is known not to be text. It names the command that makes text of it.
type NotText struct {
	// Path is the file for that command to read. It is empty for a pipe.
	Path string
	kind *kind
	// layers are the packings around it, outermost first.
	layers []string
}

func (e *NotText) Error() string {
	what := e.kind.name
	for _, layer := range slices.Backward(e.layers) {
		what += " in " + layer
	}
	return "it is " + what + ", not text; " + e.cure()
}

func (e *NotText) cure() string {
	var steps []string
	for _, layer := range e.layers {
		steps = append(steps, layer+" -dc")
	}
	if e.kind.filter != "" {
		steps = append(steps, e.kind.filter)
	}
	if e.Path != "" && len(steps) > 0 {
		steps[0] += " <" + shellWord(e.Path)
	}
	pipeline := strings.Join(steps, " | ")
	switch {
	case e.kind.advice != "" && pipeline != "":
		return "unpack it, and " + e.kind.advice
	case e.kind.advice != "":
		return e.kind.advice
	case e.kind.filter != "" && e.Path == "":
		return "pipe it through: " + pipeline
	case e.kind.filter != "":
		return "pipe in the output of: " + pipeline
	case pipeline != "":
		return "save the output of " + pipeline + " as FILE, and pipe in that of: " + e.kind.command
	case e.Path == "":
		return "save it as FILE, and pipe in the output of: " + e.kind.command
	}
	return "pipe in the output of: " + strings.Replace(e.kind.command, "FILE", shellWord(e.Path), 1)
}

// shellWord returns path so that a shell takes it for one word, and no command for an option.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	word, _ := syntax.Quote(path, syntax.LangBash) // It fails only on a NUL, which no path has.
	return word
}
