//go:build !linux

package spill

import "os"

// punch does nothing here: the space comes back when the file is closed.
func punch(*os.File, int64, int64) {}
