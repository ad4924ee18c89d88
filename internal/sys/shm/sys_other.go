//go:build !linux

package shm

import "errors"

// Only Linux has sealed files in memory and abstract sockets. Elsewhere no offer is made or answered.

func createFile(int64) (int, error)       { return -1, errors.ErrUnsupported }
func (*arena) back(_, _ int) error        { return errors.ErrUnsupported }
func (*arena) discard(_, _ int)           {}
func listen([16]byte) (int, error)        { return -1, errors.ErrUnsupported }
func dialOwnUser([16]byte) (int, error)   { return -1, errors.ErrUnsupported }
func acceptOwnUser(int) int               { return -1 }
func send(_ int, _, _ []byte) error       { return errors.ErrUnsupported }
func receiveFile(int, int64) (int, error) { return -1, errors.ErrUnsupported }
