package scheduler

import (
	"testing"
	"time"
)

func FuzzCronSkipsNoFiring(f *testing.F) {
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"}
	f.Add("30 2 * * *", uint8(1), uint32(1_792_879_200))
	f.Add("*/20 * * * *", uint8(3), uint32(1_775_311_200))
	f.Add("0 0 29-31 feb,dec mon", uint8(4), uint32(1_325_150_000))
	f.Add("@every 90m", uint8(2), uint32(0))
	f.Fuzz(func(t *testing.T, expression string, zone uint8, seconds uint32) {
		name, start := zones[int(zone)%len(zones)], time.Unix(int64(seconds), 0)
		next, err := nextCron(expression, name, start, start)
		if err != nil {
			return
		}
		if !next.After(start) {
			t.Fatalf("%s: %v follows %v", name, next, start)
		}
		for _, now := range []time.Time{start.Add(next.Sub(start) / 2), next.Add(-time.Nanosecond)} {
			if got, err := nextCron(expression, name, start, now); err != nil || !got.Equal(next) {
				t.Fatalf("%s: %v follows %v, but %v follows %v (%v)", name, next, start, got, now, err)
			}
		}
	})
}
