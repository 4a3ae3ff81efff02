// Package expect holds the assertions that tests share. Each ends its test when it fails.
package expect

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. It is long
// because a busy machine must not fail a test.
const Patience = 8 * time.Minute

// NoError requires a nil error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Value takes a call's results, and returns a function that requires a nil error and gives the value.
func Value[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Equal requires two values to be deeply equal. The message starts with what, if that is given.
func Equal[T any](t testing.TB, got, want T, what ...string) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\ngot  %+v\nwant %+v", strings.Join(what, " "), got, want)
	}
}

// Contains requires each of the parts to be in the text.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %.4000q", part, text)
		}
	}
}

// Eventually waits until holds returns true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %s", what)
		}
	}
}
