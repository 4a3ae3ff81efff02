package client

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func FuzzOnlyWholeFramesAreRead(f *testing.F) {
	f.Add(": heartbeat\r\n\r\ndata\nevent:x\ndata: {", `{"text":"event: a"}`, uint(30))
	f.Fuzz(func(t *testing.T, noise, payload string, cut uint) {
		payload = strings.NewReplacer("\r", "", "\n", "").Replace(payload)
		last := func(stream string) (name, data string, count int) {
			for lines := bufio.NewReader(strings.NewReader(stream)); ; count++ {
				nextName, nextData, err := readFrame(lines)
				if err != nil {
					return name, strings.TrimPrefix(data, " "), count
				}
				name, data = nextName, string(nextData)
			}
		}
		frame := fmt.Sprintf("id: 7\nevent: text\ndata: %s\n\n", payload)
		if name, data, _ := last(noise + "\n\n" + frame); name != "text" || data != payload {
			t.Fatalf("got %q with %q", name, data)
		}
		if _, data, count := last(frame[:cut%uint(len(frame))]); count != 0 {
			t.Fatalf("a frame that was cut short gave %q", data)
		}
	})
}
