package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitWaiting     = 3
	exitInterrupted = 130
)

// The codes that the binary adds to the library's.
const (
	codeUsage       heddle.Code = "usage"
	codeConfig      heddle.Code = "config"
	codeUntrusted   heddle.Code = "untrusted"
	codeInterrupted heddle.Code = "interrupted"
	codeFailed      heddle.Code = "failed"
	codeMissingKey              = heddle.Code("model_" + model.FailureMissingKey)
)

// exitCode ends a command that has already said all that it had to.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func usagef(format string, args ...any) error {
	return api.Errorf(codeUsage, "%v", fmt.Errorf(format, args...))
}

func configFailure(err error) error { return api.Errorf(codeConfig, "%v", err) }

func codeOf(err error) heddle.Code {
	if _, ok := errors.AsType[*config.Error](err); ok {
		return codeConfig
	}
	if coded, ok := errors.AsType[*heddle.Error](err); ok {
		return coded.Code
	}
	return codeFailed
}

// exitOf tells a mistake in the command or the configuration from any other end.
func exitOf(code heddle.Code) int {
	switch code {
	case heddle.CodeInvalid, heddle.CodeBlocked, heddle.CodeNotFound, heddle.CodeExists, heddle.CodeArchived,
		heddle.CodeAnswered, heddle.CodeNoModel, codeMissingKey, codeUsage, codeConfig, codeUntrusted:
		return exitUsage
	case codeInterrupted:
		return exitInterrupted
	default:
		return exitFailed
	}
}

// report prints a command's error, if it has one, and returns the exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	f := &heddle.Error{Code: codeOf(err), Message: err.Error()}
	a.complain(f.Message)
	var value any = map[string]*heddle.Error{"error": f}
	if a.events {
		value = map[string]any{"type": "error", "error": f}
	} else if cmd.Annotations[printsResult] != "" {
		value = api.ResultOf(emptyResult(a.session, f))
	}
	if a.json || a.events {
		_ = terminal.WriteJSON(a.stdout, value) // the exit code already says that it failed
	}
	return exitOf(f.Code)
}

func (a *app) complain(message string) {
	if !a.loggedAsJSON(slog.LevelError, message) {
		fmt.Fprintln(a.stderr, a.style.Red("heddle:"), terminal.Safe(message))
	}
}
