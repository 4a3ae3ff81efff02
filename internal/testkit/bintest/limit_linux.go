package bintest

import (
	"errors"

	"golang.org/x/sys/unix"
)

// FillDisk makes the process's writes to files fail, as they do on a full disk, until free is
// called. Programs that it starts meanwhile inherit the limit, and may lift it with ulimit -f.
func (p *Process) FillDisk() (free func()) {
	p.limitFileSize(0)
	return func() { p.limitFileSize(unix.RLIM_INFINITY) }
}

func (p *Process) limitFileSize(bytes uint64) {
	if p.Exited() { // its id may be another's by now
		return
	}
	err := unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil)
	if err != nil && !errors.Is(err, unix.ESRCH) {
		p.t.Errorf("limiting the size of files: %v", err)
	}
}
