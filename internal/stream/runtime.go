package stream

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// RuntimeDir returns the folder for this user's sockets, which nobody else can enter. It makes it if need be.
func RuntimeDir() (string, error) {
	// A socket's whole path must fit in about a hundred bytes.
	const longest = 56
	dir := fmt.Sprintf("/tmp/shellstreaming-%d", os.Getuid())
	// After su, the variable may still name another user's folder.
	if base := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(base) && len(base) <= longest {
		if info, err := os.Stat(base); err == nil && ownFolder(info) {
			dir = filepath.Join(base, "shellstreaming")
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !os.IsExist(err) {
		return "", fmt.Errorf("no runtime folder: %w; set XDG_RUNTIME_DIR to a folder of your own", err)
	}
	if info, err := os.Lstat(dir); err != nil || !ownFolder(info) || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s is not a folder that only you can enter; remove it, or set XDG_RUNTIME_DIR", dir)
	}
	return dir, nil
}

func ownFolder(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && int(stat.Uid) == os.Getuid()
}
