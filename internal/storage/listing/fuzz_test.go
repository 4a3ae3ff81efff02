package listing

import "testing"

func FuzzEachPositionHasOneCursor(f *testing.F) {
	f.Add(int64(1_700_000_000_000_000), int64(7), "a_1")
	f.Add(int64(-1<<63), int64(1<<63-1), "0A_+1 ")
	f.Fuzz(func(t *testing.T, created, serial int64, cursor string) {
		want := Position{created, serial}
		if got, ok := Parse(want.Cursor()); !ok || got != want {
			t.Fatalf("%q is read as %v, %t", want.Cursor(), got, ok)
		}
		if got, ok := Parse(cursor); ok && cursor != "" && got.Cursor() != cursor {
			t.Fatalf("%q is taken for %q", cursor, got.Cursor())
		}
	})
}
