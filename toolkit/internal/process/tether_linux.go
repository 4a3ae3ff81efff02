package process

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tether kills a process group if this process dies, however it does.
//
// It is a pipe that nobody else holds. When one end closes, the kernel sends the
// owner of the other a signal of our choice. Unlike the parent-death signal, that
// reaches a whole group, and does not depend on the life of one thread.
type tether struct{ ends [2]int }

func newTether() (*tether, error) {
	t := new(tether)
	if err := unix.Pipe2(t.ends[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	// A sandbox that imitates Linux may lack these. Its programs still run, untethered.
	_ = errors.Join(t.set(unix.F_SETSIG, int(unix.SIGKILL)), t.set(unix.F_SETFL, unix.O_ASYNC))
	return t, nil
}

// tie names the group by its leader.
func (t *tether) tie(leader *os.Process) {
	_ = t.set(unix.F_SETOWN, -leader.Pid) // as in newTether
}

// release lets the group live on.
func (t *tether) release() {
	_ = t.set(unix.F_SETOWN, 0) // it can fail only if tie did
	_ = errors.Join(unix.Close(t.ends[0]), unix.Close(t.ends[1]))
}

// set changes both ends, since either may be the first to close.
func (t *tether) set(command, value int) error {
	_, first := unix.FcntlInt(uintptr(t.ends[0]), command, value)
	_, second := unix.FcntlInt(uintptr(t.ends[1]), command, value)
	return errors.Join(first, second)
}
