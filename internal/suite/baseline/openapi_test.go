package baseline

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server"
)

// oasdiff is fetched and built only when the document has changed. The file of
// levels has it count every removal as breaking, and no new value of an enum.
const oasdiff = "github.com/oasdiff/oasdiff@v1.39.0"

func TestThePromisedRoutesAreKept(t *testing.T) {
	document := openAPI(t)
	Check(t, "testdata/openapi.json", string(document), func(promised string) string {
		folder := t.TempDir()
		before, after := filepath.Join(folder, "before.json"), filepath.Join(folder, "after.json")
		expect.NoError(t, errors.Join(os.WriteFile(before, []byte(promised), 0o600), os.WriteFile(after, document, 0o600)))
		var complaints bytes.Buffer
		compare := exec.Command("go", "run", oasdiff, "breaking", before, after, "--fail-on", "WARN", "--severity-levels", "oasdiff-levels.txt")
		compare.Stderr = &complaints
		report, err := compare.Output()
		if err == nil {
			return ""
		} else if len(report) == 0 {
			t.Fatalf("the OpenAPI document has changed, and oasdiff could not say how: %v\n%s", err, &complaints)
		}
		return string(report)
	})
}

// openAPI returns the document that a server gives, indented.
func openAPI(t *testing.T) []byte {
	agent := expect.Value(heddle.New(heddle.Options{}))(t)
	defer agent.Close(t.Context())
	response := httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil)
	expect.Value(server.New(agent, server.Options{Token: "token"}))(t).ServeHTTP(response, request)
	expect.Equal(t, response.Code, http.StatusOK, "the status")
	var document bytes.Buffer
	expect.NoError(t, json.Indent(&document, bytes.TrimSpace(response.Body.Bytes()), "", "  "))
	return append(document.Bytes(), '\n')
}
