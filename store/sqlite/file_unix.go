//go:build unix

package sqlite

import "golang.org/x/sys/unix"

// writable does not open the file, since closing it would drop the process's SQLite locks.
func writable(path string) error {
	return unix.Access(path, unix.W_OK)
}
