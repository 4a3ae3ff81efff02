//go:build linux || darwin

package rangelock

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// setLock uses F_OFD_SETLK, whose locks belong to the open file and not to the process.
func setLock(file *os.File, n int64, kind int16) error {
	command := 37
	if runtime.GOOS == "darwin" || runtime.GOOS == "ios" {
		command = 90
	}
	return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: kind, Start: n, Len: 1})
}

func tryLock(file *os.File, n int64) (bool, error) {
	err := setLock(file, n, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func unlock(file *os.File, n int64) error {
	return setLock(file, n, unix.F_UNLCK)
}
