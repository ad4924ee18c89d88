//go:build !linux

package stat

import "os"

// Path returns the status of the file at path. It follows symbolic links.
func Path(path string) (Status, error) { return statusOf(os.Stat(path)) }

// File returns the status of an open file.
func File(file *os.File) (Status, error) { return statusOf(file.Stat()) }
