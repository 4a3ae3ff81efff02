package main

import (
	"errors"
	"fmt"
	"strings"
)

// metaValue is the flag --meta. Unlike pflag's own maps it takes each value as
// it is, commas and quotes included, and refuses what an unset variable leaves.
type metaValue map[string]string

func (m metaValue) Set(pair string) error {
	key, value, _ := strings.Cut(pair, "=")
	if key == "" || value == "" {
		return errors.New("it must be KEY=VALUE, with neither empty")
	}
	if earlier, set := m[key]; set && earlier != value {
		return fmt.Errorf("%s is already %q", key, earlier)
	}
	m[key] = value
	return nil
}

// String is what help shows as the default.
func (metaValue) String() string { return "" }

func (metaValue) Type() string { return "stringToString" }
