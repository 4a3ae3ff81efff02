package telemetry_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/telemetry"
)

func Example() {
	ctx, spans := context.Background(), tracetest.NewSpanRecorder()
	options := heddle.Options{ID: "shop", Model: heddletest.NewModel(heddletest.Say("Hello."))}
	telemetry.Instrument(&options, telemetry.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})

	agent, _ := heddle.New(options)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("Hi"))
	_, _ = run.Wait(ctx)
	_ = agent.Close(ctx)

	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// chat scripted
	// invoke_agent shop
}
