// Package rundir finds the private folder that holds a user's sockets.
package rundir

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Path returns the folder for the sockets of this user's pipelines, and makes it if need be. Nobody else can enter it.
func Path() (string, error) {
	// A socket's whole path must fit in about a hundred bytes.
	const longest = 56
	base := os.Getenv("XDG_RUNTIME_DIR")
	// After su, the variable may still name another user's folder.
	if info, err := os.Stat(base); err == nil && ownFolder(info) && filepath.IsAbs(base) && len(base) <= longest {
		return privateDir(filepath.Join(base, "shellstreaming"))
	}
	dir, err := Lasting()
	if err != nil {
		return "", fmt.Errorf("%w; XDG_RUNTIME_DIR can name another folder", err)
	}
	return dir, nil
}

// Lasting is like Path, but is the same in any environment, and outlasts a logout.
// It is not in the home folder, which hosts may share, and whose path may be too long for a socket.
func Lasting() (string, error) {
	return privateDir(fmt.Sprintf("/tmp/shellstreaming-%d", os.Getuid()))
}

// privateDir returns this user's folder at path. Where another user has taken that name, a number is added to it.
func privateDir(path string) (string, error) {
	names := []string{path}
	if info, err := os.Lstat(path); err != nil || !ownFolder(info) {
		// A numbered folder stays in use even when the plain name has come free.
		names, _ = filepath.Glob(path + ".*")
	}
	for _, name := range names {
		if info, err := os.Lstat(name); err == nil && ownFolder(info) {
			return name, checkPrivate(name, info)
		}
	}
	for n, name := 1, path; ; n, name = n+1, fmt.Sprint(path, ".", n) {
		made := os.Mkdir(name, 0o700)
		if made != nil && !os.IsExist(made) {
			return "", fmt.Errorf("no folder for sockets: %w", made)
		}
		if info, err := os.Lstat(name); err == nil && ownFolder(info) {
			return name, checkPrivate(name, info)
		}
		if made == nil {
			return "", fmt.Errorf("%s is not yours though you made it", name)
		}
	}
}

func checkPrivate(name string, info os.FileInfo) error {
	if info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is open to other users, so remove it", name)
	}
	return nil
}

func ownFolder(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && int(stat.Uid) == os.Getuid()
}
