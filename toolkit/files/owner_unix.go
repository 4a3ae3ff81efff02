//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives file the old one's owner and group, if this process may.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
