package llamatest

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/internal/testkit/testenv"
)

//go:embed trained.jinja
var trainedTemplate string

// StartTrained is like [Start], with HuggingFaceTB/SmolLM2-135M-Instruct in
// 8 bits. The model chooses a tool when a prompt has the form "Call TOOL for X."
//
// The test skips unless HEDDLE_TEST_MODEL names a folder with the model's files.
// It does so even under HEDDLE_TEST_ALL, since not every machine reaches the hub.
func StartTrained(t testing.TB, options Options) *Server {
	t.Helper()
	folder := os.Getenv("HEDDLE_TEST_MODEL")
	if folder == "" {
		t.Skip("HEDDLE_TEST_MODEL does not name a download of HuggingFaceTB/SmolLM2-135M-Instruct")
	}
	quantize := testenv.Program(t, "llama-quantize")
	converted, err := convert(folder, trainedTemplate)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "q8_0.gguf")
	if output, err := exec.CommandContext(t.Context(), quantize, writeModel(t, converted), path, "Q8_0").CombinedOutput(); err != nil {
		t.Fatalf("llama-quantize: %v\n%s", err, output)
	}
	return serve(t, path, options)
}
