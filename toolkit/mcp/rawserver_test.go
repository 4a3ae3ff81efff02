package mcp_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
)

// rawServer writes its own JSON, so that it can say what the SDK's server would not.
// A call's result is its argument "result", or else the tool's name.
type rawServer struct {
	// quirk is how it meets server/discover. With "modern" it knows no other handshake.
	quirk string
	// tools is the JSON of its list. The default has the one tool "t".
	tools string
	// events makes it answer HTTP requests with server-sent events.
	events bool
	// intercept may answer an HTTP request in its place.
	intercept func(w http.ResponseWriter, r *http.Request, method string) (answered bool)
}

type rawRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments struct{ Result string }
	}
}

func (s rawServer) answer(request rawRequest) string {
	var result string
	switch modern := s.quirk == "modern"; {
	case request.Method == "server/discover" && modern:
		result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
	case request.Method == "initialize" && !modern:
		result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"raw","version":"1"}}`
	case request.Method == "tools/list":
		result = `{"tools":` + cmp.Or(s.tools, `[{"name":"t"}]`) + `}`
	case request.Method == "tools/call":
		name, _ := json.Marshal("ran " + request.Params.Name)
		result = cmp.Or(request.Params.Arguments.Result, `{"content":[{"type":"text","text":`+string(name)+`}]}`)
	default:
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown"}}`, request.ID)
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
}

func (s rawServer) serveStdio() {
	fmt.Println(`{"level":"info","sent":{"jsonrpc":"2.0"}}` + "\n{ a: 'log line' }")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request rawRequest
		_ = json.Unmarshal(lines.Bytes(), &request)
		switch discovers := request.Method == "server/discover"; {
		case discovers && s.quirk == "exit":
			os.Exit(1)
		case discovers && s.quirk == "wedged":
			_, _ = io.Copy(io.Discard, os.Stdin)
		case discovers && s.quirk == "silent", request.ID == nil:
		default:
			fmt.Println(s.answer(request))
		}
	}
}

func (s rawServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request rawRequest
	body, _ := io.ReadAll(r.Body)
	switch {
	case json.Unmarshal(body, &request) != nil:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case s.intercept != nil && s.intercept(w, r, request.Method):
	case request.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case s.events:
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: message\r\ndata: %s\r\n\r\n", s.answer(request))
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, s.answer(request))
	}
}
