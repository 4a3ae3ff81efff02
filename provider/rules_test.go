package provider_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// picky is a model at a server that has a rule of its own.
type picky struct {
	provider
	server *apitest.Server
	// answer is the reply to a request that follows the rule.
	answer apitest.Reply
}

// newPicky starts a server that refuses a request with the words that rule gives for it, if any.
func newPicky(t *testing.T, f format, status int, rule func(*apitest.Request) string) *picky {
	p := &picky{answer: apitest.Text("ok")}
	p.server = apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		if words := rule(r); words != "" {
			return apitest.Error(status, words)
		}
		return p.answer
	})
	p.server.AcceptAnySignature()
	t.Cleanup(p.server.Close)
	p.provider = f.open(settings{name: "plain", url: p.server.URL})
	return p
}

// exchange is a request that was answered.
type exchange struct {
	*apitest.Request
	reply    *model.Reply
	warnings string
	attempts int
}

// ask sends a request that must be answered, and checks that a replay gives the body that was.
func (p *picky) ask(t *testing.T, req *model.Request) (e exchange) {
	t.Helper()
	before := len(p.server.Requests())
	var sent *model.Wire
	for chunk, err := range p.Stream(t.Context(), req) {
		switch {
		case err != nil:
			t.Fatalf("after %d requests: %v", len(p.server.Requests())-before, err)
		case chunk.Wire != nil:
			sent = chunk.Wire
		case chunk.Warning != "":
			e.warnings += chunk.Warning + "\n"
		case chunk.Reply != nil:
			e.reply = chunk.Reply
		}
	}
	requests := p.server.Requests()
	e.Request, e.attempts = requests[len(requests)-1], len(requests)-before
	if e.Last().Text == "Say OK." { // A probe followed the answer.
		e.Request = requests[len(requests)-2]
	}
	if body, digest, err := p.Replay(*sent, pt.Restored(t, req)); err != nil || digest != sent.Digest || !bytes.Equal(body, e.Body) {
		t.Fatalf("the replay (error %v) is\n%s\nand not\n%s", err, body, e.Body)
	}
	return e
}

// learn is ask for a request that is refused at first, and not when it is made again.
func (p *picky) learn(t *testing.T, req *model.Request) exchange {
	t.Helper()
	first, second := p.ask(t, req), p.ask(t, req)
	if first.attempts < 2 || second.attempts != 1 || !bytes.Equal(first.Body, second.Body) || first.warnings != second.warnings {
		t.Fatalf("%d attempts with warnings %q, then %d with %q", first.attempts, first.warnings, second.attempts, second.warnings)
	}
	return first
}

var chatFormat = formats[0]

func when(broken bool, words string) string {
	if broken {
		return words
	}
	return ""
}

// roles gives the first letter of each message's role.
func roles(r *apitest.Request) (letters string) {
	for _, message := range r.Messages {
		letters += string(message.Role[:1])
	}
	return letters
}

func eachWording(t *testing.T, wordings []string, test func(t *testing.T, words string)) {
	for i, words := range wordings {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Log(words)
			test(t, words)
		})
	}
}

func TestNoUserMessageFollowsAResultOnceThatIsRefused(t *testing.T) {
	eachWording(t, []string{
		"Unexpected role 'user' after role 'tool'",
		"Expected last role User or Tool; invalid_request_message_order",
		"A tool message must be followed by an assistant message",
		"Jinja Exception: After the optional system message, conversation roles must alternate user and assistant roles except for tool calls and results.",
		"Conversation blocks and tool result blocks cannot be provided in the same turn.",
		"Invalid message sequence.",
		"Invalid role transition: tool -> user",
		"messages[3]: expected role 'assistant' but got 'user'",
	}, func(t *testing.T, words string) {
		steered, snapshot, shot := afterCall(model.TextPart("done")), afterCall(model.TextPart("done")), afterCall(picture)
		steered.Messages, snapshot.Snapshot = append(steered.Messages, pt.User("stop")), "noon"
		rule := func(r *apitest.Request) string { return when(strings.Contains(roles(r), "tu"), words) }
		eachFormat(t, func(t *testing.T, f format) {
			if got := newPicky(t, f, 400, rule).learn(t, steered); roles(got.Request) != "uatau" || got.Last().Text != "stop" {
				t.Errorf("sent %s", got.Body)
			}
			pt.Contains(t, newPicky(t, f, 400, rule).learn(t, snapshot).Last().Text, "done", "noon")
		})
		for req, want := range map[*model.Request]apitest.Message{
			steered:  {Role: model.RoleUser, Text: "stop"},
			snapshot: {Role: model.RoleTool, Text: "noon"},
			shot:     {Role: model.RoleUser, Images: 1},
		} {
			req.System = "Be brief."
			got := newPicky(t, chatFormat, 400, rule).learn(t, req)
			if last := got.Last(); last.Role != want.Role || !strings.Contains(last.Text, want.Text) || last.Images != want.Images || got.System != req.System {
				t.Errorf("sent %s", got.Body)
			}
		}
	})
}

func TestTurnsAlternateAndTheUserBegins(t *testing.T) {
	said := pt.Assistant(model.TextPart("hello"))
	req := &model.Request{Messages: []*model.Message{said, said, pt.User("one"), pt.User("two")}, Snapshot: "noon"}
	eachWording(t, []string{
		"Conversation roles must alternate user/assistant/user/assistant/...",
		"A conversation must start with a user message. Try again with a conversation that starts with a user message.",
		"Please ensure that multiturn requests alternate between user and model.",
		`messages: first message must use the "user" role`,
		"deepseek-reasoner does not support successive user or assistant messages (messages[1] and messages[2] in your input).",
	}, func(t *testing.T, words string) {
		eachFormat(t, func(t *testing.T, f format) {
			for _, status := range []int{400, 500} {
				got := newPicky(t, f, status, func(r *apitest.Request) string { return when(roles(r) != "uau", words) }).learn(t, req)
				pt.Contains(t, got.Last().Text, "one", "two", "noon")
			}
		})
	})
}

func TestSystemTextMovesToTheFirstMessage(t *testing.T) {
	eachWording(t, []string{
		"System role not supported",
		"Unsupported value: 'messages[0].role' does not support 'system' with this model.",
		"Developer instruction is not enabled for models/gemma-3-27b-it",
		"This model doesn't support system messages. Try again without a system message.",
		"Conversation roles must alternate user/assistant/user/assistant/...",
	}, func(t *testing.T, words string) {
		eachFormat(t, func(t *testing.T, f format) {
			p := newPicky(t, f, 400, func(r *apitest.Request) string { return when(r.System != "", words) })
			req := afterCall()
			req.System, req.Memo = "Be brief.", new(model.Memo)
			pt.Contains(t, p.learn(t, req).Messages[0].Text, "Be brief.", "go")
			req.System = "Be kind."
			pt.Contains(t, p.ask(t, req).Messages[0].Text, "Be kind.", "!Be brief.")
		})
	})
}

// afterThought returns a request that follows a reply of p's own, with reasoning and a call.
func afterThought(t *testing.T, p *picky, thought string) *model.Request {
	p.answer = apitest.Calling("f", "{}")
	p.answer.Reasoning = thought
	req := &model.Request{Messages: []*model.Message{pt.User("go")}, Memo: new(model.Memo)}
	reply := pt.Assistant(p.ask(t, req).reply.Parts...)
	req.Messages = append(req.Messages, reply, pt.Results(reply))
	return req
}

func TestRefusedReasoningIsNotEchoed(t *testing.T) {
	eachWording(t, []string{
		"property 'messages.1.assistant.reasoning_content' is unsupported",
		"'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : property 'reasoning' is unsupported)]",
		"Extra inputs are not permitted, field: 'messages[8].reasoning', value: 'the schema is missing reasoning_content'",
		`{"detail":[{"type":"extra_forbidden","loc":["body","messages",2,"assistant","reasoning_content"],"msg":"Extra inputs are not permitted","input":"x"}]}`,
		"Unknown parameter: 'messages[1].reasoning_details'.",
		"Unrecognized key: reasoning",
		"thinking blocks cannot be sent to this model",
		"messages.1.content.0: Input tag 'thinking' found using 'type' does not match any of the expected tags: 'text', 'tool_use'",
		"Invalid value: 'reasoning'. Supported values are: 'message' and 'function_call'.",
	}, func(t *testing.T, words string) {
		for _, f := range formats[:3] { // Gemini gets only signatures back.
			p := newPicky(t, f, 422, func(r *apitest.Request) string { return when(bytes.Contains(r.Body, []byte("let me see")), words) })
			p.learn(t, afterThought(t, p, "let me see"))
		}
	})
}

func TestDemandedReasoningIsFilledIn(t *testing.T) {
	for words, want := range map[string]string{
		"thinking is enabled but reasoning_content is missing in assistant tool call message at index 2": `"reasoning_content":" "`,
		"The `reasoning_content` in the thinking mode must be passed back to the API.":                   `"reasoning_content":" "`,
		"messages[51]: assistant message with tool_calls must include reasoning_content. Received":       `"reasoning_content":" "`,
		"Missing `reasoning_content` field in the assistant message at message index 2.":                 `"reasoning_content":" "`,
		"Function call is missing a thought_signature in functionCall parts.":                            `"thought_signature":"skip_`,
	} {
		p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string {
			return when(r.Step() > 0 && !bytes.Contains(r.Body, []byte(want)), words)
		})
		p.learn(t, afterCall())
		req := afterThought(t, newPicky(t, chatFormat, 400, func(*apitest.Request) string { return "" }), "my own")
		req.Messages = append(req.Messages, afterCall().Messages[1:]...)
		pt.Contains(t, string(p.ask(t, req).Body), "my own")
	}
}

func TestDemandedReasoningIsFilledInOtherFormats(t *testing.T) {
	for _, test := range []struct {
		format      format
		field, want string
	}{
		{formats[1], "reasoning_text", `"content":[{"type":"reasoning_text","text":" "}]`},
		{formats[2], "content[].thinking", `{"type":"thinking","thinking":" ","signature":""}`},
	} {
		p := newPicky(t, test.format, 400, func(r *apitest.Request) string {
			return when(!bytes.Contains(r.Body, []byte(test.want)), "The `"+test.field+"` in the thinking mode must be passed back to the API.")
		})
		p.learn(t, afterCall())
	}
}

func TestServerMayReverseItsRuleOnReasoning(t *testing.T) {
	var demands atomic.Bool
	p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string {
		has := bytes.Contains(r.Body, []byte("reasoning_content"))
		return when(has && !demands.Load(), "reasoning_content is unsupported") + when(!has && demands.Load(), "reasoning_content is missing")
	})
	for range 4 {
		demands.Store(!demands.Load())
		p.learn(t, afterCall())
	}
}

func TestBadSignatureCostsOnlyItsSessionsEarlierReasoning(t *testing.T) {
	for i, words := range []string{
		"Corrupted thought signature.",
		"The encrypted content gAAA...8OA= could not be verified. Reason: Encrypted content could not be decrypted or parsed.",
		"messages.1.content.0: Invalid `signature` in `thinking` block",
	} {
		p := newPicky(t, formats[i], 400, func(r *apitest.Request) string { return when(bytes.Contains(r.Body, []byte("spoilt")), words) })
		req := afterThought(t, p, "spoilt")
		pt.Contains(t, p.learn(t, req).warnings, "signature")
		other := afterThought(t, p, "sound")
		req.Messages = append(req.Messages, other.Messages[1:]...)
		for _, req := range []*model.Request{req, other} {
			if got := p.ask(t, req); got.attempts != 1 || !bytes.Contains(got.Body, []byte("sound")) {
				t.Errorf("%d attempts, the last %s", got.attempts, got.Body)
			}
		}
	}
}

func imageCap(limit int, words string) func(*apitest.Request) string {
	return func(r *apitest.Request) string {
		n := 0
		for _, message := range r.Messages {
			n += message.Images
		}
		return when(n > limit, strings.ReplaceAll(words, "COUNT", fmt.Sprint(n)))
	}
}

// shot returns an image whose base64 is "U0hP" and four letters of its own.
func shot(n int) (model.Part, string) {
	return model.ImagePart("image/png", []byte{'S', 'H', 'O', 0, 0, byte(n)}), "U0hPAAA" + string(rune('A'+n))
}

func TestOldImagesMakeWayForNewOnes(t *testing.T) {
	eachWording(t, []string{
		"At most 4 image(s) may be provided in one request.",
		"Too many images in request: COUNT images provided, but the model supports a maximum of 4 images.",
		"Too much media: 0 document pages + COUNT images > 4",
		"Too many images in request. Max is 4.",
		"Too many images provided. This model supports up to 4 images",
		"request contains COUNT images, exceeding the maximum of 4 allowed per request",
		"Too many images.",
		"too many images and documents: COUNT + 0 > 4",
		"Error code: 400 - Exceeded maximum number of images (4) allowed in the request.",
		"Invalid image count: must be <= 4",
		"The number of multimodal inputs exceeds 4",
		"Image count COUNT exceeds limit 4 per request.",
		"Unable to submit request because it has COUNT images but the model only supports 4.",
		"请求中的图像过多: 提供了COUNT个图像，但模型最多支持4个图像。",
	}, func(t *testing.T, words string) {
		eachFormat(t, func(t *testing.T, f format) {
			p := newPicky(t, f, 400, imageCap(4, words))
			req := &model.Request{Messages: []*model.Message{pt.User("go")}, Memo: new(model.Memo)}
			for i := range 8 {
				call := pt.Assistant(pt.Call(fmt.Sprint("c", i), "f", "{}"))
				image, _ := shot(i)
				req.Messages = append(req.Messages, call, pt.Results(call, image))
				got := p.ask(t, req)
				for j := range i + 1 {
					if _, data := shot(j); bytes.Contains(got.Body, []byte(data)) != (j > i-4) {
						t.Fatalf("image %d at step %d: %s", j, i, got.Body)
					}
				}
				if bytes.Count(got.Body, []byte("An image is left out")) != max(i-3, 0) || (got.warnings != "") != (i > 3) {
					t.Fatalf("step %d warns %q of %s", i, got.warnings, got.Body)
				}
			}
			if n := len(p.server.Requests()); n != 9 {
				t.Errorf("%d requests for 8 steps", n)
			}
		})
	})
}

func TestPromptWithTooManyImagesKeepsItsLast(t *testing.T) {
	prompt := pt.User("compare", slices.Repeat([]model.Part{picture}, 25)...)
	for words, limit := range map[string]int{
		"At most 0 image(s) may be provided in one prompt.":                                     0,
		"this model only supports one image while more than one image requested":                1,
		"At least one of the image dimensions exceed max allowed size for many-image requests.": 20,
		"Too many images.": 12,
	} {
		got := newPicky(t, chatFormat, 400, imageCap(limit, words)).learn(t, &model.Request{Messages: []*model.Message{prompt}})
		if got.Last().Images != limit || !strings.Contains(got.Last().Text, "compare") {
			t.Errorf("%s: sent %+v", words, got.Last())
		}
	}
}

func TestRefusalThatPointsToNoRuleIsNotRepeated(t *testing.T) {
	eachWording(t, []string{
		"Unsupported parameter: 'temperature'.",
		"Unsupported parameter: 'reasoning.effort' is not supported with this model.",
		"messages.1.content.0.image.source.base64: image exceeds 5 MB maximum",
		"The arguments for tool f did not match the schema",
		"Invalid schema for response_format 'out': 'uri' is not a valid format.",
		"Invalid 'messages[3].tool_calls': array too long. Expected an array with maximum length 1.",
		"Invalid image at index 2: only static images are supported",
		"temperature is not supported together with thinking",
		"Only some models take images (request id: 3)",
		"An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
		"registry.ollama.ai/library/gemma3 does not support tools",
	}, func(t *testing.T, words string) {
		p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(r.Step() > 0, words) })
		req := afterThought(t, p, "hm")
		req.Messages = append(req.Messages, pt.User("see", slices.Repeat([]model.Part{picture}, 7)...))
		req.Tools = []model.Tool{awkward, {Name: "f"}}
		pt.Fail(t, p, req, model.FailureInvalid, words)
		if n := len(p.server.Requests()); n != 2 {
			t.Errorf("%d requests", n-1)
		}
	})
}

func TestRuleThatDidNotHelpIsForgotten(t *testing.T) {
	p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(r.Step() > 0, "System role not supported") })
	req := afterCall()
	req.System = "Be brief."
	pt.Fail(t, p, req, model.FailureInvalid)
	if req.Messages = req.Messages[:1]; p.ask(t, req).System != req.System {
		t.Error("the system text has lost its role")
	}
}

func TestOverflowLimitsImagesOnlyIfItCountsThem(t *testing.T) {
	req := &model.Request{Messages: []*model.Message{pt.User("see", picture, picture, picture)}}
	pt.Fail(t, newPicky(t, chatFormat, 413, imageCap(2, "The context window is exceeded by more than 2 images.")), req, model.FailureOverflow)
	newPicky(t, chatFormat, 413, imageCap(2, "Too many images. Max is 2.")).learn(t, req)
}

func TestBadReplyIsNotBlamedOnItsTool(t *testing.T) {
	p := newPicky(t, chatFormat, 400, func(*apitest.Request) string {
		return "tool call validation failed: see the schema for tool list_orders"
	})
	req := pt.Hello()
	req.Tools = []model.Tool{awkward}
	pt.Fail(t, p, req, model.FailureUnavailable)
	for _, sent := range p.server.Requests() {
		pt.Contains(t, string(sent.Body), `"$filter"`)
	}
}

func TestGeminiGetsAStandInForARefusedSignature(t *testing.T) {
	p := newPicky(t, formats[3], 400, func(r *apitest.Request) string {
		return when(r.Step() > 0 && !bytes.Contains(r.Body, []byte("skip_thought_signature")), "Thought signature is not valid.")
	})
	p.learn(t, afterThought(t, p, "hm"))
}

func TestMemoNeverChangesABodyUnderRules(t *testing.T) {
	p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string {
		return when(r.System != "", "System role not supported") + when(r.System == "" && strings.Contains(roles(r), "uu"), "roles must alternate") +
			when(r.System == "" && !strings.Contains(roles(r), "uu"), imageCap(8, "At most 8 images")(r))
	})
	p.learn(t, &model.Request{System: "s", Messages: []*model.Message{pt.User("a"), pt.User("b", slices.Repeat([]model.Part{picture}, 9)...)}})
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.SampledFrom([]string{"", "one", "two"})
		req := &model.Request{Memo: new(model.Memo), Messages: []*model.Message{rapid.SampledFrom([]*model.Message{pt.User("first"), call}).Draw(r, "first")}}
		add := func(r *rapid.T) {
			said, images := text.Draw(r, "text"), slices.Repeat([]model.Part{picture}, rapid.IntRange(0, 5).Draw(r, "images"))
			kinds := []*model.Message{pt.User(said, images...), pt.Assistant(model.TextPart(said)), call, pt.Results(call, images...)}
			req.Messages = append(req.Messages, rapid.SampledFrom(kinds).Draw(r, "kind"))
		}
		r.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add, "add still more": add,
			"cut":      func(r *rapid.T) { req.Messages = req.Messages[:rapid.IntRange(1, len(req.Messages)).Draw(r, "length")] },
			"snapshot": func(r *rapid.T) { req.Snapshot = text.Draw(r, "snapshot") },
			"system":   func(r *rapid.T) { req.System = text.Draw(r, "system") },
			"": func(r *rapid.T) {
				if body := pt.Body(shrinking{t, r}, p, req); strings.Count(body, "base64") > 8 {
					r.Fatalf("too many images in %s", body)
				}
			},
		})
	})
}

func TestStepUnderRulesAllocatesNothingForItsHistory(t *testing.T) {
	p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(r.System != "", "System role not supported") })
	req := pt.Hello()
	req.System, req.Memo = "Be brief.", new(model.Memo)
	p.learn(t, req)
	early := testing.AllocsPerRun(20, func() { step(t, p, req) })
	for range 200 {
		step(t, p, req)
	}
	if late := testing.AllocsPerRun(20, func() { step(t, p, req) }); late > early+10 {
		t.Errorf("a step allocates %v times early and %v times late", early, late)
	}
}
