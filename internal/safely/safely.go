// Package safely calls users' code, turning its panics into errors.
package safely

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Get calls fn. A panic becomes an error that names what panicked, and its stack goes to the log only.
func Get[T any](logger *slog.Logger, what string, fn func() (T, error)) (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			logger.Error("recovered from a panic", "in", what, "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked: %v", what, p)
		}
	}()
	return fn()
}

// Do is [Get] for a function with no value.
func Do(logger *slog.Logger, what string, fn func() error) error {
	_, err := Get(logger, what, func() (struct{}, error) { return struct{}{}, fn() })
	return err
}
