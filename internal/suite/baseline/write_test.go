package baseline

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

var writeFixtures = flag.Bool("write-fixtures", false, "keep what the scenario stores, as the fixtures of this release")

// fixtures has a folder for each release, and in it one for each backend.
const fixtures = "testdata/stores"

const expectedFile, exportFile = "expected.json", "export.jsonl"

// Without -write-fixtures, this only shows that the next release can write its own.
func TestWriteFixtures(t *testing.T) {
	release := strings.TrimSpace(string(expect.Value(os.ReadFile("../../../cmd/heddle/VERSION"))(t)))
	target, staged := filepath.Join(fixtures, release), t.TempDir()
	if _, err := os.Stat(target); *writeFixtures && err == nil {
		t.Fatalf("%s exists, and the fixtures of a release never change", target)
	}
	written := 0
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join(staged, name)
			expect.NoError(t, os.Mkdir(folder, 0o755))
			for file, data := range record(t, open) {
				refuseTracesOfThisMachine(t, file, data)
				writeGzip(t, filepath.Join(folder, file), data)
			}
			written++
		})
	}
	if *writeFixtures {
		expect.Equal(t, written, len(backends), "the number of backends that were written")
		expect.NoError(t, os.CopyFS(target, os.DirFS(staged)))
	}
}

// record returns the files of a new fixture.
func record(t *testing.T, open backend) map[string][]byte {
	storage, dump := open(t, "")
	fill(t, storage)
	s := openShop(t, storage, withoutWorkers)
	expected := expect.Value(json.MarshalIndent(s.observe(), "", " "))(t)
	var export bytes.Buffer
	expect.NoError(t, s.session("answered").Export(t.Context(), &export))
	s.close()
	files := dump()
	files[expectedFile], files[exportFile] = expected, export.Bytes()
	return files
}

func refuseTracesOfThisMachine(t *testing.T, file string, data []byte) {
	if !*writeFixtures {
		return // a host may be named like any word of the scenario
	}
	traces := []string{os.TempDir() + "/", expect.Value(os.Getwd())(t), expect.Value(os.UserHomeDir())(t) + "/"}
	if host := expect.Value(os.Hostname())(t); len(host) > 4 { // a shorter name turns up in hashes by chance
		traces = append(traces, host)
	}
	for _, trace := range traces {
		// PostgreSQL dumps bytes in hex.
		if bytes.Contains(data, []byte(trace)) || bytes.Contains(data, []byte(hex.EncodeToString([]byte(trace)))) {
			t.Fatalf("%s holds %q", file, trace)
		}
	}
}
