package pgtest

import (
	"errors"
	"fmt"
	"syscall"
)

func unprivileged(...string) (*syscall.SysProcAttr, error) {
	return nil, fmt.Errorf("stopping a server with signals: %w", errors.ErrUnsupported)
}
