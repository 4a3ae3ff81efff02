package toolcall

import (
	"slices"
	"testing"
)

func known(name string) bool {
	return slices.Contains([]string{"book", "cancel", "fs.read", "tools.list", "list", "预订"}, name)
}

var garbled = map[string]string{
	"book<|channel|>commentary": "book", "book<|channel|>commentary <|constrain|>json": "book", "book<|channel|>json": "book",
	"functions.book": "book", "functions.book:0": "book", "book:12": "book", "default_api:book": "book", "to=functions.book": "book",
	" book\n": "book", `"book"`: "book", "book()": "book", "bookbook": "book", "[TOOL_CALLS]book": "book", "<function=book>": "book",
	"book</arg_value>": "book", "book<｜tool▁sep｜>": "book", "functions.fs.read": "fs.read", "预订<|call|>": "预订", "tools.list:0": "",
	"tools.list": "", "books": "", "Book": "", "other.book": "", "book cancel": "", "book<|call|>cancel": "", "bookcancel": "",
	"do not book": "", "<|call|>": "", "": "",
}

func TestRepairName(t *testing.T) {
	for name, want := range garbled {
		if want == "" {
			want = name
		}
		if got := RepairName(name, known); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
}

const call = `{"name": "book", "arguments": {"room": "Birch"}}`

var calls = []string{
	call, "\n" + call + "\n", "```json\n" + call + "\n```", "```" + call + "```", "[" + call + "," + call + "]", call + "\n" + call, call + "<|eom_id|>",
	`{"type":"function","name":"book","parameters":{}}`, `{"tool":"functions.book","args":{}}`, `{"action":"book","action_input":{}}`,
	`{"tool_calls":[{"id":"1","type":"function","function":{"name":"book","arguments":"{}"}}]}`,
	`[{"name":"other","arguments":{}},` + call + `]`,
	"<tool_call>\n" + call + "\n</tool_call>", "<tool_call>" + call, "<tool_call>" + call + "</tool_call>\n<tool_call>" + call + "</tool_call>",
	"```xml\n<tool_call>" + call + "</tool_call>\n```", "<tools>\n" + call + "\n</tools>", `<TOOLCALL>[` + call + `]</TOOLCALL>`,
	`<tool_call>{'name': 'book', 'arguments': {'room': 'Birch'}}</tool_call>`,
	`<tool_call>{"arguments": {"name": "Ann"}, "name": "book"}</tool_call>`,
	"<tool_call>\n<function=book>\n<parameter=room>\nBirch\n</parameter>\n</function>\n</tool_call>", `<function=book>{"room":"Birch"}</function>`,
	"<tool_call>book\n<arg_key>room</arg_key><arg_value>Birch</arg_value></tool_call>",
	"[TOOL_CALLS][" + call + "]", `[TOOL_CALLS]book[ARGS]{"room":"Birch"}`, `<|python_tag|>` + call, `<|python_tag|>book(room="x")`,
	`<function_calls><invoke name="book"><parameter name="room">Birch</parameter></invoke></function_calls>`, `<invoke name="book"></invoke>`,
	`<minimax:tool_call><invoke name="book"></invoke></minimax:tool_call>`,
	`<|start|>assistant<|channel|>commentary to=functions.book <|constrain|>json<|message|>{}<|call|>`, `commentary to=functions.book json{"room":"x"}`,
	"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>book\n```json\n{}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
	"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
	"<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"book\">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
	"<|tool_calls_section_begin|><|tool_call_begin|>functions.book:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
	`<|tool_call>call:book{room:<|"|>Birch<|"|>}<tool_call|>`, `<|tool_call_start|>[book(room="x")]<|tool_call_end|>`,
	`[book(room="x")]`, `[book(room=":)"), cancel()]`, `book(room='x')`, "```tool_code\nprint(default_api.book(room=\"x\"))\n```",
	"I will book it.\n\n<tool_call>" + call + "</tool_call>",
}

var answers = []string{
	"", "book", "I have booked the room.", "book (the room) is done (twice)", "[book](https://x.test/a)", "book(s)",
	`{"name":"book"}`, `{"name":"book","price":3}`, `{"name":"Ann","arguments":{}}`, `["book"]`, `[]`, `{}`, `{"action":"book","input":"a novel"}`,
	`{"name":"book","description":"Books.","parameters":{}}`, `{"name":"book","parameters":{"type":"object","properties":{}}}`,
	`{"example":` + call + `}`, "Send " + call, call + " is what you would send.", "Like this:\n```json\n" + call + "\n```",
	"```json\n" + call + "\n```\nand then\n```\nmore\n```", "The format is:\n<tool_call>" + call + "</tool_call>",
	"See below.\n```\n<tool_call>" + call + "</tool_call>\n```", "<tool_call>" + call + "</tool_call> is the format.",
	"<tool_call>" + call + "</tool_call> is the format (see the manual)",
	"<tool_call> tags wrap a call of book", `<function=other>{}</function>`, `book(room="x") books a room (any)`, "<book>Emma</book>",
	"```python\ndef book(room=None):\n    pass\n```", "<|channel|>analysis<|message|>book()",
}

func TestInText(t *testing.T) {
	for _, text := range calls {
		if name, ok := InText(text, known); name != "book" || !ok {
			t.Errorf("%q gives %q, %v", text, name, ok)
		}
	}
	for _, text := range answers {
		if name, ok := InText(text, known); ok {
			t.Errorf("%q is taken for a call of %q", text, name)
		}
	}
}

func FuzzRepairName(f *testing.F) {
	for name := range garbled {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := RepairName(name, known); got != name && (known(name) || !known(got)) {
			t.Errorf("it became %q", got)
		}
	})
}

func FuzzInText(f *testing.F) {
	for _, text := range slices.Concat(calls, answers) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, ok := InText(text, known); ok != known(name) {
			t.Errorf("it gives %q, %v", name, ok)
		}
		if _, ok := InText(text+" That is how a call looks.", known); ok {
			t.Error("an explanation is taken for a call")
		}
	})
}
