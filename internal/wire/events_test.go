package wire

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// plainEvents is the format's definition, written without regard for cost.
func plainEvents(stream string) (events []string) {
	data := ""
	for line := range strings.Lines(stream + "\n\n") {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if line == "" && data != "" {
			events, data = append(events, data), ""
		}
		if field, value, _ := strings.Cut(line, ":"); field == "data" || field == "error" {
			if data != "" {
				data += "\n"
			}
			data += strings.TrimPrefix(value, " ")
		}
	}
	return events
}

func FuzzEventReader(f *testing.F) {
	f.Add(": hi\r\n\r\nevent: a\ndata: 1\ndata:2\n\nerror: 3\n\ndata: cut\r")
	f.Add(strings.Repeat("data: "+strings.Repeat("x", 700)+"\n\n", 4) + "data: " + strings.Repeat("y", 3000))
	f.Fuzz(func(t *testing.T, stream string) {
		for _, source := range []io.Reader{
			iotest.DataErrReader(strings.NewReader(stream)), iotest.OneByteReader(strings.NewReader(stream)),
		} {
			var got []string
			reader := eventReader{source: source, limit: len(stream)}
			for event, err := reader.next(); err == nil; event, err = reader.next() {
				got = append(got, string(event.data))
			}
			if want := plainEvents(stream); !slices.Equal(got, want) {
				t.Fatalf("events = %q, want %q", got, want)
			}
		}
	})
}
