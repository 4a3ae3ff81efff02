package history_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/internal/history"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
)

// gif is a whole image, in base64.
const gif = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="

var newID = regexp.MustCompile(`call_[a-z0-9]{20}`)

func showParts(parts []model.Part) string {
	shown := make([]string, len(parts))
	for i, p := range parts {
		switch {
		case p.Call != nil:
			shown[i] = p.Call.ID + "=" + p.Call.Name + p.Call.Arguments
		case p.Image != nil:
			shown[i] = "<" + p.Image.MediaType + ">"
		case p.Kind == model.KindReasoning:
			shown[i] = "~" + p.Text
		default:
			shown[i] = p.Text
		}
	}
	return strings.Join(shown, "|")
}

// show writes a line for each turn and result, and then the repairs.
func show(h *history.History) string {
	var lines []string
	if h.System != "" {
		lines = append(lines, "system: "+h.System)
	}
	for _, turn := range h.Turns {
		role := string(turn.Role)
		if turn.Background {
			role = "background"
		}
		lines = append(lines, role+": "+showParts(turn.Parts))
		for _, r := range turn.Results {
			switch {
			case r.Unknown:
				lines = append(lines, r.CallID+" unknown")
			case r.Denied:
				lines = append(lines, r.CallID+" denied")
			case r.IsError:
				lines = append(lines, r.CallID+" failed: "+showParts(r.Content))
			default:
				lines = append(lines, r.CallID+" gave: "+showParts(r.Content))
			}
		}
	}
	for _, repair := range h.Repairs {
		lines = append(lines, fmt.Sprint(repair.Message, " ", repair.Kind))
	}
	return newID.ReplaceAllString(strings.Join(lines, "\n"), "NEW")
}

func checkValid(t *testing.T, h *history.History) {
	t.Helper()
	var messages []*model.Message
	for i, turn := range h.Turns {
		if turn.Role == model.RoleAssistant && (i == 0 || messages[len(messages)-1].Role == model.RoleAssistant) {
			t.Fatalf("turn %d is a reply to nothing", i)
		}
		messages = append(messages, &model.Message{Role: turn.Role, Parts: turn.Parts})
		results := &model.Message{Role: model.RoleTool}
		for _, r := range turn.Results {
			results.Parts = append(results.Parts, model.Part{Kind: model.KindResult, Result: &r.ToolResult})
		}
		if results.Parts != nil {
			messages = append(messages, results)
		}
	}
	expect.NoError(t, transcript.Check(messages))
}

const weather = `system: Be brief.
user: Weather?|<image/gif>
assistant: ~hm|Looking.|a=weather{"city":"Oslo"}|b=weather{"city":"Rome"}
a gave: {"c":3}
b failed: down
assistant: Cold.`

var cases = map[string]struct{ format, file, want string }{
	"Chat Completions": {history.OpenAI, `[{"role":"developer","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,` + gif + `"}}]},
		{"role":"assistant","content":"Looking.","reasoning_content":"hm","refusal":null,"function_call":null,"tool_calls":[
			{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},
			{"id":"b","type":"function","function":{"name":"weather","arguments":{"city": "Rome"}}}]},
		{"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"down"}],"is_error":true},
		{"role":"tool","tool_call_id":"a","content":{"c": 3}},
		{"role":"assistant","content":"Cold.","tool_calls":null}]`, weather},
	"Anthropic": {history.Anthropic, `{"model":"m","messages":[
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image","source":{"type":"base64","media_type":"image/gif","data":"` + gif + `"}}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"text","text":"Looking."},
			{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"b","name":"weather","input":{"city":"Rome"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"{\"c\":3}"},
			{"type":"tool_result","tool_use_id":"b","is_error":true,"content":[{"type":"text","text":"down"}]}]},
		{"role":"assistant","content":"Cold."}],"system":[{"type":"text","text":"Be brief."}]}`, weather},
	"AI SDK UI messages": {history.AISDK, `[{"role":"system","parts":[{"type":"text","text":"Be brief."}]},
		{"role":"user","parts":[{"type":"text","text":"Weather?"},{"type":"file","mediaType":"image/gif","url":"data:image/gif;base64,` + gif + `"}]},
		{"role":"assistant","parts":[{"type":"step-start"},{"type":"reasoning","text":"hm"},{"type":"text","text":"Looking.","state":"done"},
			{"type":"tool-weather","toolCallId":"a","state":"output-available","input":{"city":"Oslo"},"output":{"c":3}},
			{"type":"dynamic-tool","toolName":"weather","toolCallId":"b","state":"output-error","input":{"city":"Rome"},"errorText":"down"},
			{"type":"step-start"},{"type":"text","text":"Cold."},{"type":"step-start"}]}]`, weather},
	"AI SDK model messages": {history.AISDK, `[{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image","image":"` + gif + `"}]},
		{"role":"assistant","content":[{"type":"reasoning","text":"hm"},{"type":"text","text":"Looking."},
			{"type":"tool-call","toolCallId":"a","toolName":"weather","input":{"city":"Oslo"}},{"type":"tool-call","toolCallId":"b","toolName":"weather","args":{"city":"Rome"}}]},
		{"role":"tool","content":[{"type":"tool-result","toolCallId":"a","toolName":"weather","output":{"type":"json","value":{"c":3}}},
			{"type":"tool-result","toolCallId":"b","toolName":"weather","result":"down","isError":true}]},
		{"role":"assistant","content":"Cold."}]`, weather},
	"AI SDK 4": {history.AISDK, `[{"role":"user","content":"Go","experimental_attachments":[{"name":"a.txt","url":"data:text/plain;base64,aGk="}]},
		{"role":"assistant","content":"Done.","toolInvocations":[{"state":"result","step":0,"toolCallId":"a","toolName":"f","args":{},"result":1},
			{"state":"result","step":1,"toolCallId":"b","toolName":"f","args":{},"result":2}]},
		{"role":"user","content":"More","parts":[{"type":"text","text":"More"}]},
		{"role":"assistant","content":"","parts":[{"type":"tool-invocation","toolInvocation":{"state":"call","toolCallId":"c","toolName":"f","args":{}}}]}]`,
		"user: Go|hi\nassistant: a=f{}\na gave: 1\nassistant: b=f{}\nb gave: 2\nassistant: Done.\nuser: More\nassistant: c=f{}\nc unknown\n4 unanswered_call"},
	"calls that were not approved": {history.AISDK, `[{"role":"user","content":"Go"},{"role":"assistant","parts":[{"type":"data-progress","data":{}},
		{"type":"tool-pay","toolCallId":"a","state":"output-denied","input":{},"approval":{"id":"1","approved":false}},
		{"type":"tool-pay","toolCallId":"b","state":"approval-requested","input":{},"approval":{"id":"2"}}]}]`,
		"user: Go\nassistant: a=pay{}|b=pay{}\na denied\nb denied\n2 omitted_content"},
	"a tool that Anthropic ran": {history.Anthropic, `[{"role":"user","content":"Go"},{"role":"assistant","content":[
		{"type":"server_tool_use","id":"a","name":"web_search","input":{}},
		{"type":"web_search_tool_result","tool_use_id":"a","content":[{"type":"web_search_result","title":"T"}]},{"type":"text","text":"Found."}]}]`,
		"user: Go\nassistant: a=web_search{}\n" + `a gave: [{"type":"web_search_result","title":"T"}]` + "\nassistant: Found."},
	"files that cannot be kept": {history.Anthropic, `[{"role":"user","content":[{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},
		{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"JVBERg=="}},
		{"type":"document","source":{"type":"text","media_type":"text/plain","data":"Terms: none"}}]}]`,
		"user: [Left out when the conversation was imported: the file at https://example.com/a.png]|" +
			"[Left out when the conversation was imported: the application/pdf file a.pdf]|Terms: none\n1 omitted_content\n1 omitted_content"},
	"results out of place": {history.OpenAI, `{"role":"tool","tool_call_id":"gone","content":"x"}
		{"role":"user","content":"Go"}
		{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}},{"id":"b","function":{"name":"f"}}]}
		{"role":"user","content":"Well?"}
		{"role":"tool","tool_call_id":"a","content":"late"}
		{"role":"tool","tool_call_id":"a","content":"twice"}`,
		"user: Go\nassistant: a=f{}|b=f{}\na gave: late\nb unknown\nuser: Well?\n1 orphan_result\n3 unanswered_call\n5 moved_result\n6 orphan_result"},
	"invalid calls": {history.OpenAI, `{"role":"user","content":"Go"}
		{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"cut"}}]}
		{"role":"assistant","tool_calls":[{"id":"a","type":"custom","custom":{"name":"sql","input":"SELECT 1"}}]}
		{"role":"tool","tool_call_id":"a","content":"1"}
		{"role":"assistant","content":null,"function_call":{"name":"old","arguments":"{}"}}
		{"role":"function","name":"old","content":"2"}`,
		"user: Go\n" + `assistant: a=f{"input":"{\"cut"}` + "\na unknown\n" + `assistant: NEW=sql{"input":"SELECT 1"}` + "\nNEW gave: 1\nassistant: NEW=old{}\nNEW gave: 2\n" +
			"2 invalid_call\n2 unanswered_call\n3 invalid_call\n3 invalid_call\n5 invalid_call"},
	"turns out of order": {history.OpenAI, `{"role":"assistant","content":"Hello."}
		{"role":"user","content":" \n"}
		{"role":"assistant","content":"Still there?"}
		{"role":"system","content":"The user is back."}
		{"role":"user","content":"Yes"}
		{"role":"assistant","content":"","reasoning":"hm"}
		{"role":"user","content":"Hello?"}
		{"role":"assistant"}`,
		"background: (The conversation begins.)\nassistant: Hello.|\n\n|Still there?\nbackground: The user is back.\nuser: Yes\nuser: Hello?\n" +
			"1 missing_prompt\n2 blank_message\n3 joined_replies\n4 system_message\n6 blank_message\n8 blank_message"},
	"no messages": {history.OpenAI, `{"messages":[]}`, ""},
}

func TestMessagesAreReadAndMended(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			h := expect.Value(history.Parse(c.format, []byte(c.file), true))(t)
			expect.Equal(t, show(h), c.want)
			checkValid(t, h)
		})
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	messages := []string{`{"role":"SYSTEM","content":"S"}`, `{"role":"user","content":"Grüß\r\ndich"}`, "{\n  \"role\": \"assistant\",\n  \"content\": \"你好\"\n}"}
	array := "[" + strings.Join(messages, ",\n") + "]"
	for _, text := range []string{array, `{"id":7,"messages":` + array + "}\n", strings.Join(messages, "\n"), "\n" + strings.Join(messages, "\n\n") + "\n"} {
		utf16 := expect.Value(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))(t)
		for _, saved := range []string{text, "\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
			h := expect.Value(history.Parse(history.OpenAI, []byte(saved), false))(t)
			expect.Equal(t, show(h), "user: Grüß\r\ndich\nassistant: 你好\n1 system_message")
		}
	}
}

func TestDatesAreReadAsProgramsWriteThem(t *testing.T) {
	want := time.Date(2025, time.March, 1, 9, 30, 0, 0, time.UTC)
	for member, repairs := range map[string]int{
		`"created_at":"2025-03-01T10:30:00+01:00"`: 0, `"createdAt":"2025-03-01T09:30:00.000Z"`: 0, `"created_at":"2025-03-01 09:30:00+00"`: 0,
		`"created":1740821400`: 0, `"timestamp":1740821400000`: 0, `"timestamp":"1740821400.0"`: 0,
		`"created_at":null,"metadata":{"createdAt":1740821400000}`: 0, `"created_at":"2025-03-01 09:30:00"`: 1,
	} {
		file := `[{"role":"user","content":"a"},{"role":"assistant","content":"b",` + member + `},{"role":"user","content":"c"}]`
		h := expect.Value(history.Parse(history.OpenAI, []byte(file), false))(t)
		expect.Equal(t, [3]time.Time{h.Turns[0].At, h.Turns[1].At, h.Turns[2].At}, [3]time.Time{want, want, want}, member)
		expect.Equal(t, len(h.Repairs), repairs, member)
	}
}

func TestWhatCannotBeReadIsRefusedWithItsPlace(t *testing.T) {
	const hi = `{"role":"user","content":"hi"}`
	nested := strings.Repeat(`[{"type":"tool_result","content":[{"type":"text"},{"type":"search_result","content":`, 2) + `"x"` + strings.Repeat("}]}]", 2)
	for _, c := range []struct{ format, file, want string }{
		{"gemini", hi, `"gemini" is not one of ai-sdk, anthropic, openai`},
		{history.OpenAI, " \n", "empty"},
		{history.OpenAI, hi + "\n" + hi + "\n{\"role\":", "line 3 is not JSON"},
		{history.OpenAI, "\"hi\"", "must be an array of messages"},
		{history.OpenAI, "[" + hi + ",7]", "message 2: a number does not belong here"},
		{history.OpenAI, `{"messages":[]}{"messages":[]}`, "2 conversations"},
		{history.OpenAI, `{"heddle_format":1}`, "an export of Heddle"},
		{history.OpenAI, `{"title":"t","mapping":{}}`, `message 1: it has no "role"`},
		{history.OpenAI, `{"role":"user","text":"hi"}`, `no "content"`},
		{history.OpenAI, `{"role":"bot","content":"hi"}`, `the role "bot"`},
		{history.OpenAI, `{"role":"assistant","tool_calls":[{"id":7}]}`, `"tool_calls/0/id" cannot be a number`},
		{history.OpenAI, `{"role":"user","content":"hi","created_at":"01/02/2025"}`, `the date "01/02/2025"`},
		{history.OpenAI, `{"role":"user","content":"hi","created_at":20250102}`, `the date "20250102"`},
		{history.OpenAI, "{\"role\":\"user\",\"content\":\"Gr\xfc\xdf\"}", "save the file as UTF-8"},
		{history.OpenAI, cases["Anthropic"].file, "belongs to the format anthropic"},
		{history.OpenAI, cases["AI SDK UI messages"].file, "belongs to the format ai-sdk"},
		{history.OpenAI, cases["AI SDK model messages"].file, "belongs to the format ai-sdk"},
		{history.Anthropic, cases["invalid calls"].file, "belongs to the format openai"},
		{history.Anthropic, `{"role":"user","content":[{"type":"tool_use"}]}`, "only the assistant has calls"},
		{history.Anthropic, `{"role":"user","content":` + nested + `}`, "nested more than 3 deep"},
	} {
		_, err := history.Parse(c.format, []byte(c.file), false)
		expect.Contains(t, fmt.Sprint(err), c.want)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range cases {
		f.Add(c.format, []byte(c.file))
	}
	f.Fuzz(func(t *testing.T, format string, file []byte) {
		if h, err := history.Parse(format, file, false); err == nil {
			checkValid(t, h)
		}
	})
}
