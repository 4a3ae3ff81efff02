package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// momentValue is a flag that takes a time, a local date, or how long ago.
type momentValue struct{ *time.Time }

func (momentValue) Type() string   { return "time" }
func (momentValue) String() string { return "" }

func (m momentValue) Set(text string) error {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		*m.Time = time.Now().Add(-ago)
		return nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			*m.Time = time.Now().AddDate(0, 0, -int(days))
			return nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, localTimeLayout} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.Time = moment
			return nil
		}
	}
	return errors.New("use a time such as 2030-01-02T15:04:05Z, a date such as 2030-01-02, or an age such as 90m or 7d")
}
