package wire

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// report is the error that a server sent, out of its wrappers.
type report struct {
	Object
	// status is the HTTP status, or the one that an error in a stream names, or 0.
	status  int
	message string
	// labels are the codes that name the error.
	labels []string
	// text is the labels and the message as patterns read them: in lower case,
	// with spaces for underscores, and with no commas in numbers.
	text string
}

var (
	digitGroup = pattern(`(\d),(\d{3})`)
	// LiteLLM ends errors of any kind with its settings, which name the context window.
	gatewayNote = pattern(`(?:context window )?fallbacks?=.*`)
)

func readReport(status int, body []byte) *report {
	r := &report{Object: errorObject(body), status: status}
	if code := Decode[Number](r.Get("code")); status == 0 && code >= 400 && code < 600 {
		r.status = int(code)
	}
	message := cmp.Or(r.Text("message"), r.Text("error"), r.Text("detail"), fieldErrors(r.Object), string(body))
	if upstream := r.Child("metadata").Text("raw"); upstream != "" {
		message += ": " + upstream // OpenRouter wraps the real provider's error.
	}
	r.message = cmp.Or(strings.Join(strings.Fields(message), " "), http.StatusText(r.status), "no reason given")
	r.labels = []string{r.Text("code"), r.Text("type"), r.Text("status"), r.Child("details").Text("error_code")}

	text := strings.Join(r.labels, "; ") + "; " + r.message[:min(len(r.message), maxErrorBytes)]
	text = gatewayNote().ReplaceAllString(strings.ReplaceAll(strings.ToLower(text), "_", " "), "")
	for range 2 { // Neighbouring matches overlap.
		text = digitGroup().ReplaceAllString(text, "$1$2")
	}
	r.text = text
	return r
}

// errorObject finds the object that describes the error.
func errorObject(body []byte) Object {
	if list := Decode[[]jsontext.Value](body); len(list) > 0 {
		body = list[0]
	}
	object, _ := ParseObject(body)
	for _, wrapper := range []string{"detail", "error", "message"} {
		if inner := object.Child(wrapper); inner != nil && (wrapper == "error" || object.Text("message") == "") {
			object = inner
		}
	}
	return object
}

// fieldErrors spells out a validator's list of complaints. It leaves out the
// input that they quote, which can be the whole conversation.
func fieldErrors(object Object) string {
	var complaints []string
	for _, entry := range Decode[[]struct {
		Type     string           `json:"type"`
		Location []jsontext.Value `json:"loc"`
		Message  string           `json:"msg"`
	}](object.Get("detail")) {
		if entry.Message == "" {
			return ""
		}
		path := make([]string, len(entry.Location))
		for i, step := range entry.Location {
			path[i] = cmp.Or(Decode[string](step), string(step))
		}
		complaint := strings.Join(path, ".") + ": " + entry.Message
		if entry.Type != "" {
			complaint += " (" + entry.Type + ")"
		}
		complaints = append(complaints, complaint)
	}
	return strings.Join(complaints, "; ")
}

// says reports whether the labels or the message match a pattern.
func (r *report) says(p lazyPattern) bool { return p().MatchString(r.text) }

// detailsHave reports whether the details, which Google adds, mention a word.
func (r *report) detailsHave(word string) bool {
	return strings.Contains(string(r.Get("details")), word)
}

// description is the message, and the field at fault if the message does not name it.
func (r *report) description() string {
	if param := r.Text("param"); !strings.Contains(r.message, param) {
		return r.message + " (param: " + param + ")"
	}
	return r.message
}
