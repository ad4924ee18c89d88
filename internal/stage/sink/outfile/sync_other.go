//go:build !linux

package outfile

import (
	"errors"
	"os"
)

func startWriteBack(*os.File, int64, int64) {}

func syncAll(*os.File) error { return errors.ErrUnsupported }
