package shell

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/hostpath"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// systemPaths lists what programs need to read. In /proc, Landlock itself keeps
// the environment, memory and files of outside processes closed.
func systemPaths() (paths []string) {
	for _, name := range []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/opt", "/nix/store", "/etc", "/etc/resolv.conf",
		"/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
	} {
		if path, err := filepath.EvalSymlinks(name); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// confine restricts this thread and replaces the process with the job's shell,
// which ends the other threads. It returns only an error.
func confine() error {
	runtime.LockOSThread()
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("reading the job: %w", err)
	}
	if err := os.Chdir(j.Dir); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	if err := j.restrictFiles(); err != nil {
		return fmt.Errorf("restricting files: %w", err)
	}
	if !j.Network {
		if err := denySockets(); err != nil {
			return fmt.Errorf("restricting sockets: %w", err)
		}
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := resetDescriptors(); err != nil {
		return fmt.Errorf("closing files: %w", err)
	}
	return syscall.Exec(j.Argv[0], j.Argv, j.Env)
}

func (j job) restrictFiles() error {
	allowed := grants{hidden: j.Hidden}
	for _, path := range slices.Concat(systemPaths(), j.Readable) {
		allowed.add(path, false)
	}
	for _, path := range slices.Concat(devices, j.Writable, []string{j.Scratch}) {
		allowed.add(path, true)
	}
	config := landlock.Config{HandledAccessFS: landlock.V6.HandledAccessFS, Scoped: landlock.V6.Scoped}
	ruleset, flags, err := config.BestEffort().NewRulesetFD(allowed.rules...)
	if err != nil {
		return err
	}
	if ruleset < 0 {
		return errors.New("the kernel lacks Landlock")
	}
	return ll.LandlockRestrictSelf(ruleset, flags)
}

// grants collects Landlock's rules, which can only allow.
type grants struct {
	hidden []string
	rules  []landlock.Rule
}

// add opens a resolved path. A folder above a hidden path is opened entry by
// entry. What cannot be opened stays closed, and so does a path that has become
// a symlink, which an earlier command may have aimed anywhere.
func (g *grants) add(path string, writable bool) {
	if hostpath.Covered(path, g.hidden) {
		return
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	var stat unix.Stat_t
	if err != nil || unix.Fstat(fd, &stat) != nil {
		return
	}
	opened, isFolder := fmt.Sprintf("/proc/self/fd/%d", fd), stat.Mode&unix.S_IFMT == unix.S_IFDIR
	switch {
	case isFolder && slices.ContainsFunc(g.hidden, func(hidden string) bool { return hostpath.Within(hidden, path) }):
		g.rules = append(g.rules, landlock.PathAccess(ll.AccessFSReadDir, opened))
		entries, _ := os.ReadDir(opened)
		for _, entry := range entries {
			g.add(filepath.Join(path, entry.Name()), writable)
		}
	case isFolder && writable:
		g.rules = append(g.rules, landlock.RWDirs(opened).WithRefer())
	case isFolder:
		g.rules = append(g.rules, landlock.RODirs(opened))
	case writable:
		g.rules = append(g.rules, landlock.RWFiles(opened))
	default:
		g.rules = append(g.rules, landlock.ROFiles(opened))
	}
}

// dropCapabilities leaves root only the power to ignore file modes, which it
// needs in a workspace that another user owns. Landlock still applies.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	keep := held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&header, &kept[0])
}

// resetDescriptors gives the command empty input, and none of the files that the host inherited.
func resetDescriptors() error {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Dup3(null, 0, 0), unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC))
}
