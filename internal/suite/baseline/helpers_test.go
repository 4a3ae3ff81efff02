package baseline

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"os"
	"testing"

	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get returns the value of a call that must not fail: get(call())(t).
func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func all[T any](t *testing.T, sequence iter.Seq2[T, error]) (values []T) {
	t.Helper()
	for value, err := range sequence {
		must(t, err)
		values = append(values, value)
	}
	return values
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %#v, want %#v", what, got, want)
	}
}

func readGzip(t *testing.T, path string) []byte {
	t.Helper()
	reader := get(gzip.NewReader(bytes.NewReader(get(os.ReadFile(path + ".gz"))(t))))(t)
	return get(io.ReadAll(reader))(t)
}

func writeGzip(t *testing.T, path string, data []byte) {
	t.Helper()
	var packed bytes.Buffer
	writer := get(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
	get(writer.Write(data))(t)
	must(t, writer.Close())
	must(t, os.WriteFile(path+".gz", packed.Bytes(), 0o644))
}
