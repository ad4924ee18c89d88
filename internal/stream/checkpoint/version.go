package checkpoint

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// DamagedError says that a note cannot be read, and why.
type DamagedError struct{ Cause error }

func (e DamagedError) Error() string {
	return "the note of the last run is damaged: " + e.Cause.Error()
}
func (e DamagedError) Unwrap() error { return e.Cause }

// CheckVersion refuses a note whose version is not between 1 and newest, the version that this program writes.
func CheckVersion(version, newest int) error {
	if version < 1 || version > newest {
		return fmt.Errorf("the note of the last run has version %d; upgrade shellstreaming on this host", version)
	}
	return nil
}

// WriteJSON writes a note as one line of JSON: its version, and then the fields of state, which is a struct.
func WriteJSON[T any](w io.Writer, version int, state *T) error {
	object, err := json.Marshal(state)
	if err != nil {
		return err
	}
	comma := ","
	if string(object) == "{}" {
		comma = ""
	}
	_, err = fmt.Fprintf(w, "{\"version\":%d%s%s\n", version, comma, object[1:])
	return err
}

// ReadJSON checks the version in the first line of a note, and decodes that line into state. A note that
// names no version has version 1. To read on after the line, pass a *bufio.Reader.
func ReadJSON[T any](note io.Reader, newest int, state *T) error {
	line, err := bufio.NewReader(note).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return DamagedError{err}
	}
	head := struct{ Version int }{Version: 1}
	if err := json.Unmarshal(line, &head); err != nil {
		return DamagedError{err}
	}
	if err := CheckVersion(head.Version, newest); err != nil {
		return err
	}
	if err := json.Unmarshal(line, state); err != nil {
		return DamagedError{err}
	}
	return nil
}
