// Package descriptors knows how many files and connections the process may have open.
package descriptors

import (
	"errors"
	"syscall"
)

// Exhausted reports whether err comes from running out of descriptors.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
