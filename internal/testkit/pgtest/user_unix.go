//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

// unprivileged returns how to start the server, which refuses to run as root.
// For root it hands the paths to the user nobody.
func unprivileged(paths ...string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	attributes := endWithParent()
	if os.Geteuid() != 0 {
		return attributes, nil
	}
	attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return nil, err
		}
	}
	return attributes, nil
}
