//go:build !linux

package shell

import (
	"context"
	"errors"
	"io"
)

func initSandbox() {}

func sandboxProblem() error { return errors.New("it needs Linux") }

func systemPaths() []string { return nil }

func kernelWarnings() []string { return nil }

func (job) runConfined(context.Context, io.Writer) error { return sandboxProblem() }
