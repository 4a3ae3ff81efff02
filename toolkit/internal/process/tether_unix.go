//go:build unix && !linux

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
)

// tether kills a process group if this process dies, however it does.
//
// It is a shell that reads the group's id, and kills the group when its input ends.
type tether struct {
	shell *exec.Cmd
	input io.Writer
}

func newTether() (*tether, error) {
	shell := exec.Command("/bin/sh", "-c", `read group && { read end; kill -s KILL -- "-$group"; }`)
	shell.Dir, shell.Env = "/", []string{}
	detach(shell)
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &tether{shell, input}, shell.Start()
}

// tie names the group by its leader.
func (t *tether) tie(leader *os.Process) {
	fmt.Fprintln(t.input, leader.Pid)
}

// release lets the group live on.
func (t *tether) release() {
	_ = t.shell.Process.Kill() // it may have been killed
	_ = t.shell.Wait()         // it reports the kill
}
