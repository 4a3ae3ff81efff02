package appversion

import "testing"

func TestVersionsAreOrderedAsPeopleReadThem(t *testing.T) {
	for _, ascending := range [][]string{
		{"", "1", "v1.2", "1.9", "1.10", "v2", "10", "99999999999999999999999"},
		{"2026-09-30", "2026-12-01", "2026-12-01.2", "2027-01-01"},
		{"build-9", "build-010", "build-11"},
	} {
		for i, a := range ascending {
			for j, b := range ascending {
				if got := Newer(a, b); got != (i > j) {
					t.Errorf("Newer(%q, %q) = %t", a, b, got)
				}
			}
		}
	}
}
