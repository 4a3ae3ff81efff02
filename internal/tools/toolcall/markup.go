package toolcall

import (
	"regexp"
	"strings"
)

const (
	// opener matches a token or a tag with which a chat template starts its calls.
	opener = `<[|｜]?(?:DSML[|｜]|\w+:)?(?i:(?:tool|function)[_▁]?(?:calls?|code|use)(?:_section)?(?:[_▁](?:begin|start))?)[|｜]?>|` +
		`<\|python_(?:tag|start)\|>|<start_function_call>|<tools>|\[TOOL_(?:CALLS|REQUEST)\]|` +
		`<\|start\|>assistant|<\|channel\|>(?:commentary|analysis)|functools`
	// namingTag matches a tag up to the tool's name in it.
	namingTag = `<function=|<(?:[|｜]DSML[|｜]|\w+:)?(?:invoke|function|tool_call|tool)\s+name=["']?|(?:assistant)?(?:commentary )?to=`
	// toolName matches a name, with any namespace or index.
	toolName = `([\pL\pN_][\pL\pN_.:/-]*)`
	// tag matches any tag or control token.
	tag = `<[^<>\s]+>|\[/?[A-Z_]+\]`
)

var (
	openers = regexp.MustCompile(`^(?:(?:` + opener + `)\s*)+`)
	// nameInTag needs no opener before it.
	nameInTag = regexp.MustCompile(`^(?:` + namingTag + `)` + toolName)
	// nameAfterOpener matches a name that arguments or more markup follow.
	nameAfterOpener = regexp.MustCompile(`^(?:function<[|｜]tool[_▁]sep[|｜]>|<(?:tool_)?name>)?` + toolName + "\\s*(?:[<{(\\[]|```|$)")
	// nameInJSON finds the name in JSON that need not be valid: a server often passes a call on as text because it is not.
	nameInJSON = regexp.MustCompile(`["'](?:tool_)?name["']\s*:\s*["']` + toolName)
	onlyTags   = regexp.MustCompile(`^(?:\s|` + tag + `)*$`)
)

// markupCalls returns the name in text that starts as a call in a chat template's markup, and does not go on in prose.
func markupCalls(text string) []string {
	opened := openers.FindString(text)
	body := text[len(opened):]
	match := nameInTag.FindStringSubmatch(body)
	if match == nil && opened != "" {
		if names := jsonCalls(unfence(withoutLastTag(body))); names != nil {
			return names
		}
		if names := pythonCalls(withoutLastTag(body)); names != nil {
			return names
		}
		if match = nameAfterOpener.FindStringSubmatch(body); match == nil && strings.IndexAny(body, "{[`") == 0 {
			match = nameInJSON.FindStringSubmatch(body)
		}
	}
	if match == nil || endsInProse(body) {
		return nil
	}
	return match[1:]
}

// withoutLastTag returns text without a tag that ends it.
func withoutLastTag(text string) string {
	if i := strings.LastIndexByte(text, '<'); i >= 0 && onlyTags.MatchString(text[i:]) {
		return strings.TrimSpace(text[:i])
	}
	return text
}

// endsInProse reports whether a call is followed by words, and not by the end of its arguments or its markup.
func endsInProse(text string) bool {
	return strings.LastIndexAny(text, ">}]") != len(text)-1
}

// afterPreamble returns text from the first line that starts with a call's markup.
// Markup after a colon or in a code block is taken for an example.
func afterPreamble(text string) string {
	at := 0
	for line := range strings.Lines(text) {
		if (line[0] == '<' || line[0] == '[') && (openers.MatchString(line) || nameInTag.MatchString(line)) {
			before := strings.TrimSpace(text[:at])
			if strings.HasSuffix(before, ":") || strings.HasSuffix(before, "：") || strings.Count(before, "```")%2 == 1 {
				break
			}
			return text[at:]
		}
		at += len(line)
	}
	return ""
}
