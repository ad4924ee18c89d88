//go:build !linux

package endpoint

import "os"

// growPipe does nothing here: pipes have the size that the system gives them.
func growPipe(*os.File) {}
