package client

import (
	"fmt"
	"os"
	"path/filepath"

	"shellstreaming/internal/stream"
)

// Socket returns the path of this user's hub: $SS_HUB, or the default.
func Socket() (string, error) {
	path := os.Getenv("SS_HUB")
	if len(path) > 100 {
		return "", fmt.Errorf("SS_HUB is too long for a socket's path (%d bytes, and 100 fit); choose a shorter one", len(path))
	}
	if path != "" {
		return path, nil
	}
	// The default does not depend on the environment, which differs between a login, cron and ssh.
	dir, err := stream.LastingDir()
	if err != nil {
		return "", fmt.Errorf("%w; SS_HUB can name a path in another folder", err)
	}
	return filepath.Join(dir, "hub"), nil
}
