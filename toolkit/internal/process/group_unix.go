//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
)

func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func kill(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // the group may be empty
}

// killRest kills what is left of the group once its leader has ended.
func killRest(leader *os.Process) { kill(leader) }
