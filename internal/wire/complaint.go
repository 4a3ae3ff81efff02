package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/model"
)

// complaint is a server's reason for a refusal, in lower case. Servers have no
// error codes for their rules, so the rules are recognised by their wording.
type complaint string

var (
	// Gateways quote their upstream's JSON, with its escapes.
	unescape = strings.NewReplacer(`\n`, " ", `\u003e`, ">", `\u0027`, "'", `\`, "")
	// Validators end with the value that they refuse, which may contain any words.
	quotedInput = pattern(`["']input["']: ?|input_value=|, value: '`)
)

// complaintOf returns "" for a failure that the request's content cannot have
// caused. Local servers and gateways report some refusals as server errors.
func complaintOf(failure *model.Error) complaint {
	words := complaint(quotedInput().Split(unescape.Replace(strings.ToLower(failure.Message)), 2)[0])
	switch {
	case failure.Err != nil: // The server said nothing.
	case badSample().MatchString(strings.ReplaceAll(string(words), "_", " ")): // It is about the model's reply.
	case failure.Failure == model.FailureInvalid, failure.Failure == model.FailureUnavailable,
		failure.Failure == model.FailureOverflow && (words.has(tooManyImages) || words.has(tooManyTools)):
		return words
	}
	return ""
}

func (c complaint) has(words lazyPattern) bool { return words().MatchString(string(c)) }

// find returns the submatches of all matches that are not empty, in order.
func (c complaint) find(words lazyPattern) (found []string) {
	for _, match := range words().FindAllStringSubmatch(string(c), -1) {
		found = append(found, slices.DeleteFunc(match[1:], func(group string) bool { return group == "" })...)
	}
	return found
}

const unwanted = `(?:unsupported|not (?:currently )?(?:supported|permitted|allowed|enabled|accepted)|(?:n't|not) (?:support|accept|allow)|` +
	`forbidden|unknown|unrecogni[sz]ed|unexpected|extra (?:input|field)|additional propert|cannot find field|not a (?:valid|recogni[sz]ed)|` +
	`invalid (?:field|param|key)|(?:must not|cannot) be (?:sent|included|passed))`

// Refusals of the messages' roles.
var (
	noSystemRole = pattern(
		`\bsystem['"\x60]?[ _](?:role|message|prompt|instruction)s?\b.{0,30}`+unwanted,
		unwanted+`.{0,30}\bsystem\b`,
		`developer instruction is not enabled|only user and assistant roles|invalid (?:message )?role\W+system`,
	)
	mustAlternate = pattern(`\balternat(?:e|es|ing|ion)\b`)
	wrongOrder    = pattern(
		`\b(?:user|assistant)\b.{0,40}\b(?:after|follow\w*)\b.{0,40}\b(?:tool|user|assistant|system|function)\b`,
		`\b(?:tool|function)\b.{0,40}followed by.{0,30}\b(?:assistant|user)\b|after (?:a |the )?\W?tool\b.{0,50}\b(?:assistant|user)\b`,
		`(?:consecutive|successive|adjacent|multiple|two) \W?(?:user|assistant|messages|roles)|interleave the user`,
		`(?:start|begin)s? with (?:a |an |the )?(?:role )?\W?user|first (?:non-system )?(?:message|turn|content).{0,50}\buser\b`,
		`(?:message|role|turn)s?[ _](?:order|sequence|transition)|(?:order|sequence) of (?:the )?(?:messages|roles|turns)`,
		`expected (?:role )?\W?assistant\b.{0,40}\buser\b|function call turn comes immediately after`,
		`conversation blocks and tool result blocks|no user query found`,
	)
	// A call without its result is worded like a wrong order, but is another fault.
	unansweredCall = pattern(`tool_call_id`)
)

func (c complaint) refusesSystem() bool {
	return c.has(noSystemRole) && !strings.Contains(string(c), "after role")
}

func (c complaint) refusesOrder() bool {
	return c.has(mustAlternate) || c.has(wrongOrder) && !c.has(unansweredCall)
}

const reasoningField = `(reasoning_content|reasoning_text|thought_signature|content\[\]\.thinking|reasoning)`

// Refusals of the reasoning in earlier replies, or of its absence.
var (
	missingReasoning = pattern(
		`(?:missing|must (?:include|contain|have|provide)|requires?) (?:an? |the )?(?:required )?(?:field:? )?\W?`+reasoningField+`\b(?:[^.]|\.? |\.?$)`,
		`\b`+reasoningField+`\b[^.]{0,50}(?:is missing|is required|field required|must be (?:passed|sent|provided|included|present))`,
	)
	badSignature = pattern(
		`(?:invalid|corrupt\w*|bad|expired|missing).{0,30}signature|signature.{0,30}(?:invalid|not valid|required|mismatch|verif)`,
		`encrypted.content.{0,200}(?:verified|decrypt)|invalid.encrypted.content|decrypt.{0,30}encrypted.content`,
		`thinking.{0,80}cannot be modified|invalid \W?data\W? in \W?redacted_thinking|bound to a different`,
		`item\b.{0,30}\brs_\w+.{0,80}(?:not found|without its required)`,
	)
	noReasoning = pattern(
		`reasoning_(?:content|details)|extra_content`,
		`\b(?:reasoning|thinking|redacted_thinking)\b[^.].{0,60}`+unwanted,
		unwanted+`.{0,80}\b(?:reasoning|thinking|thought)(?:[^.\w]|\.?$)`,
		`input tag \W?(?:reasoning|thinking|redacted_thinking)\b|invalid (?:value|type)\W+(?:reasoning|thinking)\W(?:\.? |$)`,
	)
)

// A refusal of reasoning that names one of these is about the options, not the history.
var reasoningOptions = pattern(`temperature|top_[pk]|tool_choice|budget|effort`)

func (c complaint) refusesReasoning() bool { return c.has(noReasoning) && !c.has(reasoningOptions) }

// demandedField returns the field that the server wants in every reply, or "".
func (c complaint) demandedField() string {
	if fields := c.find(missingReasoning); len(fields) > 0 {
		return fields[0]
	}
	return ""
}

// Refusals of a count.
var (
	tooManyImages = pattern(
		`too many (?:\w+ )?image|too much media|number of (?:\w+ )?images|image (?:count|limit)|图[像片].{0,4}(?:过多|超)`,
	)
	tooManyTools = pattern(`too many (?:tools|function)|number of (?:tools|functions)|tools? (?:count|limit)`, `(?:at most|up to|more than|maximum of) \d+ (?:tool|function)(?:s| schemas| de)`)

	aboutImages = pattern(`\b(?:images|pictures)\b|multi-?modal (?:inputs|items)|image\(s\)|image(?:_url)? (?:inputs|parts|blocks|items)|\d image|图[像片]`)
	aboutTools  = pattern(`\b(?:tools|functions)\b|tool\(s\)|tool definitions|function.?declarations`)
	aboutSize   = pattern(`\d ?[kmg]i?b\b|bytes|pixel|dimension|resolution|tokens|characters|\b(?:png|jpe?g|base64|formats?)\b`)

	onlyOneImage = pattern(`(?:only|at most|more than|up to)(?: \w+){0,2} (?:one|single) image`, unwanted+` multiple images`, `(?:multiple images|multi-image).{0,20}`+unwanted)

	// countLimit finds the numbers that are worded as limits, and otherNumber
	// those that are a position or a status.
	countLimit = pattern(
		`(?:at most|up to|(?:more|less|fewer) than|\bmax|limit|exceed|\bonly\b|allow|between 1 and|>|<=|最多|超过)[^\d.]{0,60}(\d+)\b`,
		`\b(\d+) (?:(?:image|tool|function)\S* )?(?:or (?:fewer|less)|at most|max|(?:are |is )?allowed)`,
	)
	otherNumber = pattern(`\b(?:index|position|image|message|item|line) #?\d+|(?:code|status|http|id)\W{1,3}\w*\d\w*|[a-z]-?\d+|[\[.#]\d+`)
)

// manyImages is the count above which Anthropic takes only small images.
const manyImages = 20

// imageLimit returns the limit on images that the server states, if it is below sent.
func (c complaint) imageLimit(sent int) (int, bool) {
	switch {
	case strings.Contains(string(c), "many-image"):
		return manyImages, sent > manyImages
	case c.has(onlyOneImage):
		return 1, sent > 1
	case c.has(tooManyImages), c.has(aboutImages) && !c.has(aboutSize):
		return c.limitBelow(sent)
	}
	return 0, false
}

// toolLimit returns the limit on tools that the server states, if it is below sent.
func (c complaint) toolLimit(sent int) (int, bool) {
	if c.has(tooManyTools) || c.has(aboutTools) && !c.has(aboutSize) && !c.has(aboutSchema) && !c.has(aboutMessages) {
		limit, _ := c.limitBelow(sent)
		return limit, limit > 0
	}
	return 0, false
}

// limitBelow returns the largest stated limit that is below sent.
func (c complaint) limitBelow(sent int) (limit int, ok bool) {
	for _, number := range complaint(otherNumber().ReplaceAllString(string(c), "")).find(countLimit) {
		if n, err := strconv.Atoi(number); err == nil && n >= limit && n < sent {
			limit, ok = n, true
		}
	}
	return limit, ok
}

// Refusals of a tool's declaration.
var (
	aboutSchema = pattern(
		`schema|grammar|property keys|\$ref|\$defs|regex|lookaround|\b(?:anyof|oneof|allof|additionalproperties)\b`,
		`\b(?:tools?|functions?|function_?declarations?)\b.*\b(?:parameters|properties|description)\b`,
		`\bparameters\b.{0,40}\b(?:tool|function)\b|(?:invalid|malformed) (?:tool|function) (?:definition|declaration|spec)`,
		`\b(?:tool|function)\b.{0,100}\b(?:keyword|enum|unsupported type)\b|invalid (?:tool|function):`,
		`request contains an invalid argument`, // Vertex AI says no more of a schema than this.
	)
	// aboutMessages matches what the model wrote, the history and the output schema.
	aboutMessages = pattern(
		`tool.calls?\b|tool_use|failed to call a function|failed_generation|tool.{0,60}did not match (?:the )?schema`,
		`\b(?:messages|contents|input)(?:\[|\.|["'], ?)\d|response_?format|output_config|output_format|text\.format|response_?(?:json_?)?schema`,
	)

	toolByName = pattern(
		`schema (?:for|of|in) (?:function|tool):? ['"\x60]?([\w-]+)`,
		`([\w-]+)\x60? functiondeclaration\b`,
	)
	// toolByIndex counts from 0, but AWS counts from 1 where "member" follows.
	toolByIndex = pattern(
		`tools\[0\]\.function_?declarations(?:\[(\d+)\])?`,
		`\b(?:tools|functions)(?:\[|[./]|["'], ?| -> )(?:["']?list\[\w+\](?:["'], ?|\.))?(\d+(?:\.member)?)\b`,
		`\b(?:tool|function) #?(\d+)\b.{0,60}(?:schema|parameters)|\b(?:tool|function) at (?:index|position) (\d+)\b`,
	)
	// possibleName matches what may be a tool's name, in a refusal of a schema.
	possibleName = pattern(`\b(?:function|tool)(?: name)?:? ?['"\x60]([\w-]+)`, `\b([a-z_][\w-]*[_-][\w-]+)`)
)

// blamesSchema reports whether some tool's schema may be the cause.
func (c complaint) blamesSchema() bool {
	return len(c.find(toolByName)) > 0 || len(c.find(toolByIndex)) > 0 || c.has(aboutSchema) && !c.has(aboutMessages)
}

// refusedTools returns the tools that the server points to, by name or by index.
func (c complaint) refusedTools(sent []model.Tool) []model.Tool {
	names, indexes := c.find(toolByName), c.find(toolByIndex)
	if len(names)+len(indexes) == 0 && c.blamesSchema() {
		names = c.find(possibleName)
	}
	var named, indexed []model.Tool
	for i, tool := range sent {
		if slices.Contains(names, strings.ToLower(Alias(tool.Name))) {
			named = append(named, tool)
		}
		if slices.Contains(indexes, strconv.Itoa(i)) || slices.Contains(indexes, strconv.Itoa(i+1)+".member") {
			indexed = append(indexed, tool)
		}
	}
	if named != nil { // A gateway may have changed the order.
		return named
	}
	return indexed
}
