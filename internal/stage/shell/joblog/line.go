package joblog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

const (
	version = 1
	// maxRecord is the longest record that a line holds in full. No argument of a command can be longer.
	maxRecord = 128 << 10
	// shownOfLong is how much of a longer record a line holds.
	shownOfLong = 1 << 10
	// maxLine has room for a record of which every byte is escaped, and which is there in base64 too.
	maxLine = 2 << 20
)

// line is one line of a job log, as ss-files(5) describes it. A pointer is nil where a line that is read lacks the field.
type line struct {
	Record *string `json:"record,omitempty"`
	Base64 []byte  `json:"record_base64,omitempty"`
	SHA256 string  `json:"record_sha256,omitempty"`
	Number uint64  `json:"number,omitempty"`

	Records int    `json:"records,omitempty"`
	Where   string `json:"where,omitempty"`

	Status  *int    `json:"status"`
	OK      *bool   `json:"ok"`
	Start   string  `json:"start"`
	Seconds float64 `json:"seconds"`
	Tries   int     `json:"tries"`
	Host    string  `json:"host"`
	Bytes   *int    `json:"bytes,omitempty"`
	Reason  string  `json:"reason,omitempty"`

	Command     string `json:"command_hash"`
	Version     int    `json:"version"`
	Unconfirmed bool   `json:"unconfirmed,omitempty"`
}

// digest stands for a record.
type digest = [sha256.Size]byte

func (l *line) setRecord(rec []byte) {
	switch {
	case len(rec) > maxRecord:
		sum := sha256.Sum256(rec)
		rec, l.SHA256 = rec[:shownOfLong], hex.EncodeToString(sum[:])
	case !utf8.Valid(rec):
		l.Base64 = rec
	}
	l.Record = new(string(rec))
}

// digest returns that of the line's record, which it must have.
func (l *line) digest() digest {
	if sum, err := hex.DecodeString(l.SHA256); err == nil && len(sum) == sha256.Size {
		return digest(sum)
	}
	if l.Base64 != nil {
		return sha256.Sum256(l.Base64)
	}
	return sha256.Sum256([]byte(*l.Record))
}

// done reports whether the run has succeeded, and any output of it has reached the sink.
func (l *line) done() bool {
	if l.OK == nil {
		return *l.Status == 0 && !l.Unconfirmed
	}
	return *l.OK && !l.Unconfirmed
}

func (l *line) encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(l) // every value of a line has a JSON form
	return text.Bytes()
}

// unconfirmed returns encoded lines with Unconfirmed set in each. The text may be any part of them that ends with a line.
func unconfirmed(lines []byte) []byte {
	return bytes.ReplaceAll(lines, []byte("}\n"), []byte(`,"unconfirmed":true}`+"\n"))
}

var errForeign = errors.New("this is no job log of ss-shell, and is left as it is; give --joblog another file")

// parse reads one line. It returns nil for a blank one, and for what a crash has left of one.
func parse(text []byte) (*line, error) {
	// A power cut can leave zeros in place of the last bytes.
	text = bytes.Trim(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n\x00")
	var l line
	err := json.Unmarshal(text, &l)
	switch {
	case err != nil && isTorn(text):
		return nil, nil
	case l.Version > version && l.Command != "":
		return nil, fmt.Errorf("this job log has version %d; upgrade shellstreaming on this host", l.Version)
	case err != nil, l.Status == nil, l.Record == nil && l.Tries == 0:
		return nil, errForeign
	}
	return &l, nil
}

// isTorn reports whether text is the start of a line, or nothing.
func isTorn(text []byte) bool {
	for _, start := range []string{`{"record`, `{"status"`} {
		n := min(len(text), len(start))
		if string(text[:n]) == start[:n] {
			return !json.Valid(text)
		}
	}
	return false
}
