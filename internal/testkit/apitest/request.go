package apitest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
)

// Format names a wire format.
type Format string

// The formats.
const (
	Chat      Format = "chat"
	Responses Format = "responses"
	Messages  Format = "messages"
	Gemini    Format = "gemini"
)

// Request is a request as it arrived, and its content in a form that all formats share.
type Request struct {
	Format Format
	// Path includes the query.
	Path   string
	Header http.Header
	Body   []byte

	Model  string
	System string
	// Tools holds the tools' names.
	Tools []string
	// Messages leaves out the system text, and has one entry for each tool result.
	Messages  []Message
	MaxTokens int
	// ToolChoice is "", "none", "required" or a tool's name.
	ToolChoice model.ToolChoice
	// OutputSchema is the schema that the reply should match, if any.
	OutputSchema json.RawMessage

	binding *binding
	// forged is set if a signature or encrypted item is not one that this package issued.
	forged bool
}

// Message is a message of a [Request].
type Message struct {
	// Role is "system" for Anthropic's messages of that role.
	Role      model.Role
	Text      string
	Reasoning string
	Images    int
	Calls     []Call
	// CallID is the call that a tool message answers.
	CallID string
}

// Last returns the last message.
func (r *Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Step counts the replies in the request. A script that goes by it gives the
// same answers when a request is repeated.
func (r *Request) Step() (replies int) {
	for _, message := range r.Messages {
		if message.Role == model.RoleAssistant {
			replies++
		}
	}
	return replies
}

// atVertex reports whether the path is one of Vertex AI's.
func (r *Request) atVertex() bool { return strings.Contains(r.Path, "/publishers/") }

// modelInPath returns the model that one of Google's paths names.
func (r *Request) modelInPath() string {
	_, name, _ := strings.Cut(r.Path, "/models/")
	name, _, _ = strings.Cut(name, ":")
	return name
}

// format is the server's side of a wire format.
type format struct {
	name   Format
	suffix string
	// parse fills in the request from its body, and applies the format's own rules.
	parse func(request *Request) error
	// stream returns a reply's events, in two parts.
	stream func(request *Request, reply Reply) (deltas, ending []string)
}

var formats = []format{
	{Chat, "/chat/completions", parseChat, streamChat},
	{Responses, "/responses", parseResponses, streamResponses},
	{Messages, "/messages", parseMessages, streamMessages},
	{Messages, ":streamRawPredict", parseMessages, streamMessages},
	{Gemini, ":streamGenerateContent", parseGemini, streamGemini},
}

func parse(r *http.Request, body []byte) (*Request, format, error) {
	request := &Request{Path: r.URL.RequestURI(), Header: r.Header, Body: body}
	i := slices.IndexFunc(formats, func(f format) bool { return strings.HasSuffix(r.URL.Path, f.suffix) })
	if i < 0 || r.Method != http.MethodPost {
		return request, format{}, fmt.Errorf("no API at %s %s", r.Method, r.URL.Path)
	}
	request.Format = formats[i].name
	if !utf8.Valid(body) {
		return request, formats[i], errors.New("the body is not UTF-8")
	}
	if err := formats[i].parse(request); err != nil {
		return request, formats[i], err
	}
	return request, formats[i], cmp.Or(request.check(), request.checkModel())
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check applies the rules that every provider has.
func (r *Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a model and a message are required")
	}
	for i, name := range r.Tools {
		if !toolName.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("the tool name %q is invalid or repeated", name)
		}
	}
	if choice := r.ToolChoice; choice != "" && (len(r.Tools) == 0 ||
		choice != model.ToolChoiceNone && choice != model.ToolChoiceRequired && !slices.Contains(r.Tools, string(choice))) {
		return fmt.Errorf("the tool choice %q does not fit the tools", choice)
	}
	var open []string
	seen := map[string]bool{}
	for i, message := range r.Messages {
		if message.Role == model.RoleTool {
			at := slices.Index(open, message.CallID)
			if at < 0 {
				return fmt.Errorf("message %d is an orphan result: no open call has the id %q", i, message.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		if strings.TrimSpace(message.Text) == "" && message.Images == 0 && len(message.Calls) == 0 {
			return fmt.Errorf("message %d is blank", i)
		}
		for _, call := range message.Calls {
			switch {
			case call.ID == "" || seen[call.ID]:
				return fmt.Errorf("the call id %q is empty or repeated", call.ID)
			case !toolName.MatchString(call.Name):
				return fmt.Errorf("call %s has the invalid name %q", call.ID, call.Name)
			case !isObject(call.Arguments):
				return fmt.Errorf("the arguments of call %s are not a JSON object", call.ID)
			}
			seen[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %s is unanswered", open[0])
	}
	return nil
}

func isObject(text string) bool {
	return json.Valid([]byte(text)) && strings.HasPrefix(strings.TrimSpace(text), "{")
}

// addTool records a tool whose schema has a root that the APIs accept.
func (r *Request) addTool(name string, schema map[string]json.RawMessage) error {
	r.Tools = append(r.Tools, name)
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if schema[keyword] != nil {
			return fmt.Errorf("the schema of %s has %s at its root", name, keyword)
		}
	}
	if string(schema["type"]) != `"object"` {
		return fmt.Errorf("the schema of %s is not of type object", name)
	}
	return nil
}

// object is JSON that the server writes.
type object = map[string]any

func encode[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func dataEvent(data object) string { return "data: " + encode(data) + "\n\n" }

// namedEvent is an event that has its type as its name and in its data.
func namedEvent(name string, data object) string {
	data["type"] = name
	return "event: " + name + "\n" + dataEvent(data)
}

// words splits text into the pieces that are streamed.
func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}
