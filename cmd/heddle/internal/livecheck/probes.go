package livecheck

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"

	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/model"
)

func prompt(text string, more ...model.Part) []*model.Message {
	return []*model.Message{{Role: model.RoleUser, Parts: append(more, model.TextPart(text))}}
}

func messageOf(reply *model.Reply) *model.Message {
	return &model.Message{Role: model.RoleAssistant, Parts: reply.Parts}
}

func textOf(reply *model.Reply) string { return strings.TrimSpace(messageOf(reply).Text()) }

// wrongReply reports a reply that is not what a probe asked for. How the reply
// ended may explain that better than the probe's own advice.
func wrongReply(reply *model.Reply, problem, advice string) error {
	switch reply.Finish {
	case model.FinishLength:
		problem, advice = problem+", and the output limit cut the reply", adviceOutputLimit+" "+advice
	case model.FinishRefused:
		problem, advice = "the model or a filter declined", adviceDeclined
	}
	return &fault{fmt.Sprintf("%s: %.60q", problem, textOf(reply)), advice}
}

func (p *prober) text(ctx context.Context) (string, error) {
	reply, err := p.ask(ctx, model.Request{System: "Be brief.", Messages: prompt("Say hello.")})
	if err != nil {
		return "", err
	}
	if textOf(reply) == "" || reply.Finish == model.FinishRefused {
		return "", wrongReply(reply, "there is no text", adviceThinkLess)
	}
	return fmt.Sprintf("%.60q", textOf(reply)), nil
}

var weatherTool = model.Tool{
	Name: "get_weather", Description: "Get the weather in a city.",
	Parameters: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`),
}

func weatherRequest() model.Request {
	return model.Request{Tools: []model.Tool{weatherTool}, Messages: prompt("Call get_weather for Paris.")}
}

func (p *prober) makesCall(ctx context.Context, req model.Request) bool {
	reply, err := p.ask(ctx, req)
	return err == nil && len(slices.Collect(messageOf(reply).Calls())) > 0
}

// call has the model call a tool, and then sends it the result as an agent
// would: after the model's own message, and ahead of a snapshot.
func (p *prober) call(ctx context.Context) (string, error) {
	req := weatherRequest()
	if p.ForcesCall {
		req.ToolChoice = model.ToolChoiceRequired
	}
	reply, err := p.ask(ctx, req)
	if err != nil {
		return "", err
	}
	calls := slices.Collect(messageOf(reply).Calls())
	if len(calls) == 0 {
		return "", p.explainNoCall(ctx, req, reply)
	}
	results := &model.Message{Role: model.RoleTool}
	for _, call := range calls {
		var arguments struct{ City string }
		if call.Name != weatherTool.Name || json.Unmarshal([]byte(call.Arguments), &arguments) != nil || arguments.City == "" {
			return "", &fault{fmt.Sprintf("the call does not fit the tool: %.40s %.60s", call.Name, call.Arguments), adviceCallParser}
		}
		result := &model.ToolResult{CallID: call.ID, Name: call.Name, Content: []model.Part{model.TextPart("17 degrees")}}
		results.Parts = append(results.Parts, model.Part{Kind: model.KindResult, Result: result})
	}

	req.Messages, req.ToolChoice = append(req.Messages, messageOf(reply), results), model.ToolChoiceAuto
	req.Snapshot = "Give temperatures in digits."
	if _, err := p.ask(ctx, req); err != nil {
		return "", &fault{"the model called the tool, but its result was not accepted: " + err.Error(), advise(err, adviceMerge)}
	}
	return "the model called the tool, and its result was accepted", nil
}

// explainNoCall tells a server that cannot give calls from a model that did not choose one.
func (p *prober) explainNoCall(ctx context.Context, req model.Request, reply *model.Reply) error {
	if text := textOf(reply); strings.Contains(text, weatherTool.Name) && strings.ContainsAny(text, "{(<") {
		return wrongReply(reply, "the model wrote the call as text", adviceCallParser)
	}
	if !p.ForcesCall {
		req.ToolChoice = model.ToolChoiceRequired
		if p.makesCall(ctx, req) {
			return &fault{"the model calls a tool only when it is made to", adviceForceCall}
		}
	}
	return wrongReply(reply, "the model made no call", adviceTools)
}

func (p *prober) image(ctx context.Context) (string, error) {
	var yellow bytes.Buffer
	square := image.NewPaletted(image.Rect(0, 0, 64, 64), color.Palette{color.RGBA{R: 255, G: 255, A: 255}})
	if err := png.Encode(&yellow, square); err != nil {
		return "", err
	}
	question := prompt("What colour is this image? Answer in one English word.", model.ImagePart("image/png", yellow.Bytes()))
	reply, err := p.ask(ctx, model.Request{Messages: question})
	if err != nil {
		return "", err
	}
	if !strings.Contains(strings.ToLower(textOf(reply)), "yellow") {
		return "", wrongReply(reply, "the model did not see that the image is yellow", adviceVision)
	}
	return "the model saw the image's colour", nil
}

// schema names the fields in the schema alone, so that a server that ignores it is found out.
func (p *prober) schema(ctx context.Context) (string, error) {
	source := json.RawMessage(`{"type":"object","properties":{"who":{"type":"string"},"years":{"type":"integer"}},` +
		`"required":["who","years"],"additionalProperties":false}`)
	compiled, err := schema.Compile(source)
	if err != nil {
		return "", err
	}
	reply, err := p.ask(ctx, model.Request{Messages: prompt("Maria is 34. Give her name and age as JSON."), OutputSchema: source})
	if err != nil {
		return "", err
	}
	if compiled.Validate([]byte(textOf(reply))) != nil {
		return "", wrongReply(reply, "the reply does not match the schema", adviceSchemaIgnored)
	}
	if p.UsesTools && p.UsesSchema && p.barsCalls(ctx, source) {
		return "", &fault{"the reply matches the schema, but under a schema the model calls no tool", adviceSchemaBarsCalls}
	}
	return "the reply matches the schema", nil
}

// barsCalls reports whether the model makes a call without the output schema, and none with it.
func (p *prober) barsCalls(ctx context.Context, outputSchema json.RawMessage) bool {
	req := weatherRequest()
	req.OutputSchema = outputSchema
	return !p.makesCall(ctx, req) && p.makesCall(ctx, weatherRequest())
}

// cache sends one request twice. Vendors cache only a prefix of some length,
// from 1,024 to 4,096 tokens, so after a miss it tries one above all of those.
func (p *prober) cache(ctx context.Context) (string, error) {
	usage, err := p.repeat(ctx, 1200)
	if err != nil {
		return "", err
	}
	if usage.InputTokens == 0 {
		return "", &fault{"the server reports no token counts", adviceUsage}
	}
	if usage.CachedTokens == 0 {
		longer, err := p.repeat(ctx, 4500)
		if failure, ok := errors.AsType[*model.Error](err); err == nil {
			usage = longer
		} else if !ok || failure.Failure != model.FailureOverflow {
			return "", err
		}
	}
	detail := fmt.Sprintf("%s of a repeated request's %s tokens came from the cache", display.Number(usage.CachedTokens), display.Number(usage.InputTokens))
	if usage.CachedTokens == 0 {
		return "", &fault{detail, adviceCache}
	}
	return detail, nil
}

// repeat returns the usage of the second of two equal requests, of about the given size.
func (p *prober) repeat(ctx context.Context, tokens int) (usage model.Usage, err error) {
	const sentence, sentenceTokens = "This line is here to fill the cache. ", 9
	req := model.Request{System: strings.Repeat(sentence, tokens/sentenceTokens), Messages: prompt("Say hello."), MaxTokens: 64}
	for range 2 {
		reply, err := p.ask(ctx, req)
		if err != nil {
			return model.Usage{}, err
		}
		usage = reply.Usage
	}
	return usage, nil
}
