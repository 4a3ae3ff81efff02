package shell

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architectures are little-endian and have no socketcall, as the filter assumes.
var architectures = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64, "loong64": unix.AUDIT_ARCH_LOONGARCH64,
}

// denySockets installs a seccomp filter that refuses every new socket but a
// connected pair. Landlock's own network rules cover only plain TCP on most
// kernels, which leaves Multipath TCP, UDP and Unix sockets open.
func denySockets() error {
	architecture, known := architectures[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	const (
		numberAt, architectureAt, secondArgumentAt = 0, 4, 24 // in struct seccomp_data

		x32Calls       = 1 << 30
		socketTypeMask = 0xf
		allow          = unix.SECCOMP_RET_ALLOW
		deny           = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	)
	var program filter
	program.load(architectureAt)
	program.returnUnless(architecture, unix.SECCOMP_RET_KILL_PROCESS) // its calls have other numbers
	program.load(numberAt)
	program.returnIf(unix.BPF_JGE, x32Calls, deny)
	program.returnIf(unix.BPF_JEQ, unix.SYS_SOCKET, deny)
	program.returnIf(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, deny) // a ring can open sockets
	program.returnUnless(unix.SYS_SOCKETPAIR, allow)
	program.load(secondArgumentAt)
	program.add(unix.BPF_ALU|unix.BPF_AND, socketTypeMask)
	program.returnIf(unix.BPF_JEQ, unix.SOCK_STREAM, allow)
	program.returnIf(unix.BPF_JEQ, unix.SOCK_SEQPACKET, allow)
	program.add(unix.BPF_RET, deny) // a datagram pair can still send to any path

	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}

// filter is a classic BPF program.
type filter []unix.SockFilter

func (f *filter) add(code uint16, operand uint32) {
	*f = append(*f, unix.SockFilter{Code: code, K: operand})
}

func (f *filter) load(offset uint32) { f.add(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset) }

func (f *filter) returnIf(comparison uint16, value, verdict uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | comparison, K: value, Jf: 1})
	f.add(unix.BPF_RET, verdict)
}

func (f *filter) returnUnless(value, verdict uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: 1})
	f.add(unix.BPF_RET, verdict)
}
