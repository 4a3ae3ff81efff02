package rangelock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func offset(n int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(n), OffsetHigh: uint32(n >> 32)}
}

func tryLock(file *os.File, n int64) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, offset(n))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlock(file *os.File, n int64) error {
	return windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, offset(n))
}
