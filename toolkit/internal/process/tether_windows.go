package process

import "os"

// tether does nothing on Windows, where a child outlives a parent that is killed.
type tether struct{}

func newTether() (*tether, error) { return new(tether), nil }

func (*tether) tie(*os.Process) {}

func (*tether) release() {}
