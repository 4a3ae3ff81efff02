package scheduler

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// DowOrDom gives crontab's meaning to a schedule that restricts both kinds of day: either may match.
const cronSyntax = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom

// nextCron returns the first firing after now. An interval counts from previous.
func nextCron(expression, zoneName string, previous, now time.Time) (time.Time, error) {
	// "Local" would mean another zone on another node.
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "Local" {
		return time.Time{}, fmt.Errorf("unknown time zone %q: give an IANA name such as Europe/Berlin", zoneName)
	}
	if strings.Contains(expression, "TZ=") {
		return time.Time{}, fmt.Errorf("cron schedule %q: give the time zone separately", expression)
	}
	parsed, err := cron.MustNewParser(cronSyntax).Parse(strings.TrimSpace(expression))
	if err != nil {
		return time.Time{}, fmt.Errorf("cron schedule %q: %w", expression, err)
	}
	if now.Before(previous) {
		now = previous // the clock was set back
	}
	var next time.Time
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		next = previous.Add(now.Sub(previous).Truncate(parsed.Delay)).Add(parsed.Delay)
	case *cron.SpecSchedule:
		next = nextInZone(parsed, zone, now)
	}
	if next.IsZero() {
		return next, fmt.Errorf("cron schedule %q never fires", expression)
	}
	return next.UTC(), nil
}

// nextInZone applies cron's daylight-saving rules. A schedule for certain hours
// follows the wall clock: a time that is skipped fires as the gap ends, and one
// that is repeated fires the first time. A schedule for every hour keeps its pace.
//
// The library's own Next fires twice in a repeated hour, so it sees only wall
// times, written as UTC, and this walks the zone's periods of constant offset.
func nextInZone(spec *cron.SpecSchedule, zone *time.Location, after time.Time) time.Time {
	const allHours = 1<<24 - 1
	everyHour := spec.Hour&allHours == allHours
	spec.Location = time.UTC
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	for inside := after; ; {
		start, end := inside.In(zone).ZoneBounds()
		if !end.IsZero() && !end.After(inside) {
			end = inside.Add(24 * time.Hour) // ZoneBounds can end a leap year a day early
		}
		offset := offsetAt(inside)
		wall := after.UTC().Add(offset)
		if !start.IsZero() {
			eve := start.UTC().Add(-time.Nanosecond)
			reached := eve.Add(offsetAt(eve))
			if everyHour {
				reached = eve.Add(offset)
			}
			if after.Before(start) || reached.After(wall) {
				wall = reached
			}
		}
		if wall = spec.Next(wall); wall.IsZero() {
			return time.Time{}
		}
		next := wall.Add(-offset)
		if next.Before(start) {
			return start
		}
		if end.IsZero() || next.Before(end) {
			return next
		}
		inside = end
	}
}
