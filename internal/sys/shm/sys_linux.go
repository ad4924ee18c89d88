package shm

import (
	"encoding/hex"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// seals fix a file's size. Touching a page past its end would kill the process.
const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// createFile returns a file in memory, which takes none until its parts are backed.
func createFile(size int64) (fd int, err error) {
	fd, err = unix.MemfdCreate("shellstreaming", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, err
	}
	err = unix.Ftruncate(fd, size)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err == nil {
		err = unix.Fallocate(fd, 0, countsAt, arenaBlocks*countSize)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// back puts memory behind a part of a. Where there is none to be had, this fails, but touching the part would kill the process.
func (a *arena) back(at, size int) error {
	if err := unix.Fallocate(a.fd, 0, int64(at), int64(size)); err != nil {
		return err
	}
	_ = unix.Madvise(a.memory[at:at+size], unix.MADV_POPULATE_WRITE) // it only spares a fault for each page
	return nil
}

// discard frees the memory behind a part of a, in all the processes that have mapped it.
func (a *arena) discard(at, size int) {
	_ = unix.Fallocate(a.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(at), int64(size))
}

// address returns an abstract address, which is in no folder and ends with its socket.
func address(name [16]byte) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: "@shellstreaming/" + hex.EncodeToString(name[:])}
}

// newSocket returns a socket that never waits, once setUp has succeeded with it.
func newSocket(setUp func(fd int) error) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	err = spareDescriptor(fd)
	if err == nil {
		err = setUp(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func listen(name [16]byte) (int, error) {
	const backlog = 8
	return newSocket(func(fd int) error {
		if err := unix.Bind(fd, address(name)); err != nil {
			return err
		}
		return unix.Listen(fd, backlog)
	})
}

func dialOwnUser(name [16]byte) (int, error) {
	return newSocket(func(fd int) error {
		if err := unix.Connect(fd, address(name)); err != nil {
			return err
		}
		return checkUser(fd)
	})
}

// acceptOwnUser returns the next caller's socket, on which reads wait, or -1 if no process of this user has called.
func acceptOwnUser(listener int) int {
	fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return -1
	}
	if checkUser(fd) != nil {
		closeSocket(&fd)
	}
	return fd
}

// checkUser fails for another user's process. An arena would show it more than the records that it is sent.
func checkUser(socket int) error {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil && int(peer.Uid) != os.Geteuid() {
		return errors.New("the other end belongs to another user")
	}
	return err
}

// send never waits, since a socket holds more than can be on its way.
func send(socket int, data, control []byte) error {
	return unix.Sendmsg(socket, data, control, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
}

// receiveFile returns the descriptor that waits on a socket, if it is of a file that [createFile] made with that size.
func receiveFile(socket int, size int64) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return -1, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) == 0 {
		return -1, unix.EMFILE // the system drops a descriptor that the process has no room for
	}
	var st unix.Stat_t
	has, err := unix.FcntlInt(uintptr(fds[0]), unix.F_GET_SEALS, 0)
	if err != nil || has&seals != seals || unix.Fstat(fds[0], &st) != nil || st.Size != size {
		_ = unix.Close(fds[0])
		return -1, errors.New("the memory that was sent is no arena")
	}
	return fds[0], nil
}
