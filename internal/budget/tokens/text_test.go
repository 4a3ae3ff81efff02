package tokens

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/internal/testkit/testenv"
)

func exact(t testing.TB, text string) int {
	t.Helper()
	count, err := reference().Count(text)
	if err != nil {
		t.Fatal(err)
	}
	return count
}

func percentOff(estimate, exact int) float64 { return 100 * float64(estimate-exact) / float64(exact) }

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}

func spread(errors []float64) string {
	return fmt.Sprintf("%d texts: lowest %+.1f%%, median %+.1f%%, highest %+.1f%%",
		len(errors), slices.Min(errors), percentile(errors, 50), slices.Max(errors))
}

func TestTextOnEachKindOfText(t *testing.T) {
	for _, s := range samples() {
		off := percentOff(Text(s.text), exact(t, s.text))
		t.Logf("%-20s %+.1f%%", s.name, off)
		if off < s.low || off > s.high {
			t.Errorf("%s: the estimate is off by %+.1f%%, want %+.0f%% to %+.0f%%", s.name, off, s.low, s.high)
		}
	}
}

// goSources returns files from the standard library.
func goSources(t testing.TB) map[string]string {
	t.Helper()
	root, err := exec.Command(testenv.Program(t, "go"), "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, pkg := range []string{"net/http", "go/types", "encoding/json", "database/sql", "crypto/tls", "text/template", "sync", "image/png"} {
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", pkg, "*.go"))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if len(data) >= 2000 && !strings.HasSuffix(path, "_test.go") {
				sources[path] = strings.ToValidUTF8(string(data[:min(len(data), 16_000)]), "")
			}
		}
	}
	if len(sources) == 0 {
		testenv.Missing(t, "this Go installation has no sources")
	}
	return sources
}

func TestTextOnGoSource(t *testing.T) {
	var errors []float64
	for path, source := range goSources(t) {
		off := percentOff(Text(source), exact(t, source))
		if errors = append(errors, off); off < -10 || off > 15 {
			t.Errorf("%s: the estimate is off by %+.1f%%", path, off)
		}
	}
	t.Log(spread(errors))
}

func TestTextOfAnyBytesIsBoundedByTheirNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		if got := Text(text); got < min(len(text), 1) || got > 3*len(text) {
			t.Fatalf("Text(%q) = %d", text, got)
		}
	})
}

func TestTextDoesNotAllocate(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, func() { Text(english + chinese + emojis) }); allocations != 0 {
		t.Errorf("Text allocates %v times", allocations)
	}
}

func BenchmarkText(b *testing.B) {
	var code strings.Builder
	for _, source := range goSources(b) {
		code.WriteString(source)
	}
	for _, s := range []sample{{name: "code", text: code.String()}, {name: "Chinese", text: chinese}, {name: "Russian", text: russian}} {
		for name, count := range map[string]func(string) int{"estimate": Text, "o200k": func(text string) int { return exact(b, text) }} {
			b.Run(s.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(s.text)))
				for b.Loop() {
					count(s.text)
				}
			})
		}
	}
}
