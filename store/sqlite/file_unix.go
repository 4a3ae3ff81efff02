//go:build unix

package sqlite

import "golang.org/x/sys/unix"

// writable does not open the file, for the reason given at [creating].
func writable(path string) error {
	return unix.Access(path, unix.W_OK)
}
