package workload

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
)

func TestTheServerRefusesOneShortenedResultAmongMany(t *testing.T) {
	server := Serve(Script{Steps: 500})
	defer server.Close()
	for cut, want := range map[int]int{0: http.StatusOK, 100: http.StatusBadRequest} {
		var messages []map[string]string
		for i := range 100 {
			key := strconv.Itoa(i * i * i)
			messages = append(messages, map[string]string{"tool_call_id": key, "content": Lookup(Arguments{Key: key})})
		}
		messages[0]["content"] = messages[0]["content"][:resultBytes-cut]
		body, err := json.Marshal(messages)
		if err != nil {
			t.Fatal(err)
		}
		response, err := server.Client().Post(server.URL, "application/json", bytes.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("with %d bytes cut: HTTP %d, want %d", cut, response.StatusCode, want)
		}
	}
}
