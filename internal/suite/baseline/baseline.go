// Package baseline holds what releases have promised, and the tests that check
// today's code against it: the HTTP routes, the names that users type or store,
// and data that each release wrote. The module in goapi does so for the Go API.
//
// An addition fails until "go generate ./internal/suite/baseline" has recorded it, and
// so is protected in turn. That command never records a breaking change.
package baseline

//go:generate go -C goapi test -update
//go:generate go test . ../../../cmd/heddle -run Promised -update-baseline

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update-baseline", false, "record additions in the baselines")

// Check compares text with the baseline at path. If they differ, breaks gets
// the baseline, and describes what text breaks of it or returns nothing.
func Check(t testing.TB, path, text string, breaks func(promised string) string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	promised := strings.ReplaceAll(string(data), "\r\n", "\n")
	if promised == text {
		return
	}
	if promised != "" {
		if broken := breaks(promised); broken != "" {
			t.Fatalf("this breaks what %s promises:\n%s", path, broken)
		}
	}
	if !*update {
		t.Fatalf("nothing breaks, but %s is out of date: run go generate ./internal/suite/baseline", path)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// CheckNames is [Check] for a list from which no line may vanish.
func CheckNames(t testing.TB, path string, names []string) {
	t.Helper()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	Check(t, path, strings.Join(names, "\n")+"\n", func(promised string) string {
		var gone strings.Builder
		for line := range strings.Lines(promised) {
			if _, kept := slices.BinarySearch(names, strings.TrimSuffix(line, "\n")); !kept {
				gone.WriteString("gone: " + line)
			}
		}
		return gone.String()
	})
}
