package baseline

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"os"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func all[T any](t *testing.T, sequence iter.Seq2[T, error]) (values []T) {
	t.Helper()
	for value, err := range sequence {
		expect.NoError(t, err)
		values = append(values, value)
	}
	return values
}

func readGzip(t *testing.T, path string) []byte {
	t.Helper()
	reader := expect.Value(gzip.NewReader(bytes.NewReader(expect.Value(os.ReadFile(path + ".gz"))(t))))(t)
	return expect.Value(io.ReadAll(reader))(t)
}

func writeGzip(t *testing.T, path string, data []byte) {
	t.Helper()
	var packed bytes.Buffer
	writer := expect.Value(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
	expect.Value(writer.Write(data))(t)
	expect.NoError(t, writer.Close())
	expect.NoError(t, os.WriteFile(path+".gz", packed.Bytes(), 0o644))
}
