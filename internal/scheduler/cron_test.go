package scheduler

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	cron "github.com/netresearch/go-cron"
)

func TestCronFirings(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, after, want string }{
		{"skipped time fires as the gap ends", "30 2 * * *", "America/New_York", "2027-03-13T12:00-05:00", "03-14T03:00-04 03-15T02:30-04"},
		{"several skipped times fire once", "0,30 2,3 * * *", "America/New_York", "2027-03-13T12:00-05:00", "03-14T03:00-04 03-14T03:30-04 03-15T02:00-04"},
		{"repeated time fires once", "30 1 * * *", "America/New_York", "2027-11-06T12:00-04:00", "11-07T01:30-04 11-08T01:30-05"},
		{"restart inside the repeated hour", "30 1 * * *", "America/New_York", "2027-11-07T01:10-05:00", "11-08T01:30-05"},
		{"hourly keeps its pace in autumn", "30 * * * *", "America/New_York", "2027-11-07T01:00-04:00", "11-07T01:30-04 11-07T01:30-05 11-07T02:30-05"},
		{"hourly keeps its pace in spring", "30 * * * *", "America/New_York", "2027-03-14T01:00-05:00", "03-14T01:30-05 03-14T03:30-04"},
		{"skipped midnight", "@daily", "America/Sao_Paulo", "2018-11-03T12:00-03:00", "11-04T01:00-02 11-05T00:00-02"},
		{"last day of a leap year", "0 9 * * *", "Europe/Berlin", "2040-12-30T12:00+01:00", "12-31T09:00+01 01-01T09:00+01"},
		{"either kind of day matches", "0 0 13 * FRI", "", "2027-01-07T00:00+00:00", "01-08T00:00+00 01-13T00:00+00 01-15T00:00+00"},
		{"leap day", "0 0 29 2 *", "Europe/Berlin", "2024-03-01T00:00+01:00", "02-29T00:00+01"},
	} {
		t.Run(c.name, func(t *testing.T) {
			zone, _ := time.LoadLocation(c.zone)
			at, err := time.Parse("2006-01-02T15:04-07:00", c.after)
			for want := range strings.FieldsSeq(c.want) {
				if err == nil {
					at, err = nextCron(c.cron, c.zone, at, at)
				}
				if got := at.In(zone).Format("01-02T15:04-07"); err != nil || got != want {
					t.Fatalf("got %s, %v; want %s", got, err, want)
				}
			}
		})
	}
}

// The reference steps a clock through a year, a quarter of an hour at a time.
func TestCronAgreesWithATickingClock(t *testing.T) {
	const tick = 15 * time.Minute
	schedules := map[string]func(hour, minute int) bool{
		"15,45 0-3,23 * * *": func(h, m int) bool { return m%30 == 15 && (h <= 3 || h == 23) },
		"15 * * * *":         func(_, m int) bool { return m == 15 },
	}
	for name, year := range map[string]int{
		"Europe/Berlin": 2040, "America/Havana": 2027, "America/Santiago": 2027,
		"Australia/Lord_Howe": 2027, "Antarctica/Troll": 2027, "Pacific/Apia": 2011,
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		wallAt := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.Add(time.Duration(offset) * time.Second)
		}
		for expression, matches := range schedules {
			parsed, err := cron.ParseStandard(expression)
			if err != nil {
				t.Fatal(err)
			}
			last := time.Date(year, 1, 5, 0, 0, 0, 0, time.UTC)
			reached := wallAt(last)
			for at := last.Add(tick); at.Before(time.Date(year+1, 1, 5, 0, 0, 0, 0, time.UTC)); at = at.Add(tick) {
				wall, fires := wallAt(at), false
				for reached.Before(wall) {
					reached = reached.Add(tick)
					fires = fires || matches(reached.Hour(), reached.Minute())
				}
				if expression == "15 * * * *" {
					fires = matches(wall.Hour(), wall.Minute())
				}
				if !fires {
					continue
				}
				if got := nextInZone(parsed.(*cron.SpecSchedule), zone, last); !got.Equal(at) {
					t.Fatalf("%q after %v: got %v, want %v", expression, last.In(zone), got.In(zone), at.In(zone))
				}
				last = at
			}
		}
	}
}
