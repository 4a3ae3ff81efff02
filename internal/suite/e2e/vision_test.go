package e2e_test

import (
	"bytes"
	"image"
	"image/png"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/llamatest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func TestASessionOutlivesAnImageThatLlamaServerCannotTake(t *testing.T) {
	server := llamatest.Start(t, llamatest.Options{})
	agent := openProviderAgent(t, t.TempDir(), heddle.Options{
		Model: openai.New(openai.Options{Model: "tiny", BaseURL: server.URL + "/v1", MaxRetries: -1}),
	})
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	session, err := agent.Sessions().Open(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	run, err := session.Prompt(t.Context(), heddle.Prompt{Text: "Look.", Images: []model.Image{{MediaType: "image/png", Data: picture.Bytes()}}})
	if err != nil {
		t.Fatal(err)
	}
	refused, _ := run.Wait(t.Context())
	if refused.StopReason != heddle.StopFailed {
		t.Fatalf("the run with the image gave %+v", refused)
	}
	t.Log(refused.Error)
	if _, result := agent.run("s", nil, heddle.Text("Read the README.")); result.Text != llamatest.Answer {
		t.Errorf("the next run gave %+v", result)
	}
}
