package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/heddle/heddle/model"
)

// WindowExceeded is the stop reason of a reply that ran out of context window.
const WindowExceeded = "model_context_window_exceeded"

// Overflow returns the failure for [WindowExceeded].
func Overflow(inputTokens int) *model.Error {
	return &model.Error{
		Failure: model.FailureOverflow, InputTokens: inputTokens,
		Message: "the reply ran past the context window (" + WindowExceeded + ")",
	}
}

// Every server has its own words for an overflow, so it is known by what the
// sentence is about and what it says of that.
var (
	overflowCode = pattern(`context ?(?:window|length|size|limit)? ?(?:is |was |has been )?(?:exceeded|overflow|full\b|too l)`,
		`exceed context size`, `(?:prompt|input) ?too ?long`, `tokens limit reached`, `max tokens of \d+ exceeded`,
		// vLLM subtracts the prompt from the window, and then finds fault with what is left.
		`max tokens must be at least 1, got -\d`)

	namesWindow = pattern(`context[ -]?(?:window|length|size|limit|capacity|budget|tokens)`, `(?:\dk?|model'?s?|max\w*|available|tokens? of) context\b`,
		`max\w* (?:model|seq|sequence) len`, `\bn ctx\b`, `\bkv cache\b.*(?:prompt|input)`, `上下文|コンテキスト|컨텍스트|контекст|kontext|contexte|contexto|contesto`)
	namesInput = pattern(`\b(?:inputs?|prompts?|messages?|conversation|history|context|sequence|transcript)\b`,
		`输入|輸入|提示|消息|对话|入力|プロンプト|입력|프롬프트|запрос|промпт|eingabe|entrada|entrée|requête|mensaje|solicitud|anfrage`)
	namesRequest = pattern(`\b(?:request|payload|body|query|text|content|total)\b`, `请求|請求|内容`)
	namesTokens  = pattern(`tokens?\b|トークン|토큰|токен|jetons`)
	namesSize    = pattern(`length|\blen\b|\bsize\b|characters|\bbytes\b|长度|長度|länge|longueur|longitud|длин`)

	tooLong = pattern(`too (?:long|large|big|lengthy)\b`, `too many (?:\w+ )?(?:tokens|messages|bytes)`, `oversize`, `(?:not|n't|cannot) fit`, `shorten`,
		`过长|太长|超长|过大|過長|長すぎ|너무 [깁길]|слишком (?:длин|больш)|zu (?:lang|groß)|trop long|demasiado larg|muito long|troppo lung`)
	pastLimit = pattern(`exceed|overflow|surpass|beyond|\bover (?:the|its|\d)|\babove\b|reached|exhausted|\bfull\b|\bout of\b|\bonly\b`,
		`(?:longer|larger|greater|more|less|fewer|smaller|shorter) than|at most|reduce|maximum|max\w* [a-z ]*\d|limit(?:ed)? (?:is|of|to)|[<>]=? ?\d|range of`,
		`超过|超出|超過|超限|上限|超え|초과|превы|überschr|dépass|excede|supera`)

	namesOutputLimit = pattern(`max\w* ?(?:new |output |completion )?tokens?\b['"\x60]?(?:[:=(]| (?:is|must|should|can|value|param|exceed|too|of|\(|\d|参数))`,
		`max (?:new|output|completion) tokens|maxoutputtokens|(?:output|completion) tokens?|tokens of output|max tokens['"\x60]|budget tokens`)
	// A shorter history would not mend a complaint about one of these.
	namesOtherThing = pattern(`\b(?:images?|tools?|functions?|schemas?|grammar|names?|ids?|description|strings?|files?|documents?|pdf|audio|video|urls?|uri|headers?|cache control|stop|temperature|top [pk]|metadata|keys?|enum|signature)\b`,
		`\w(?:\[\d+\]|\.\d+)\.[a-z]`, `图片|图像|工具`)
	namesOtherFault = pattern(`deadline|timeout|timed out|cancell?ed|retries|concurren|quota|out of memory|['"]loc['"]`,
		`(?:unknown|unsupported|unrecognized) (?:parameter|field)|too (?:small|short|few)`)
	// Gateways and validators put these words in messages of any kind.
	boilerplate = pattern(`(?:request|trace|correlation)[ -]?id\W+[\w-]+`, `https?://\S+`, `invalid request error|input validation error|input should be|bad request`)
)

// isOverflow reports whether the error says that the request is too long.
func (r *report) isOverflow() bool {
	text := boilerplate().ReplaceAllString(r.text, "")
	says := func(p lazyPattern) bool { return p().MatchString(text) }
	blamesOutput := says(namesOutputLimit) && !namesInput().MatchString(namesWindow().ReplaceAllString(text, ""))
	switch {
	case says(overflowCode):
		return true
	case says(namesOtherFault), blamesOutput:
		return r.status == http.StatusRequestEntityTooLarge
	case says(namesWindow) && (says(tooLong) || says(pastLimit)):
		return true
	case slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, r.status):
		return false
	case says(namesOtherThing) && (!says(namesInput) || !says(namesTokens)):
		return false
	case r.status == http.StatusRequestEntityTooLarge:
		return true
	case says(namesTokens) && (says(namesInput) || says(namesWindow)) && len(largeNumber().FindAllString(text, 3)) == 2:
		return true // It sets the request beside the window.
	case says(tooLong):
		return says(namesInput) || says(namesRequest) || says(namesTokens)
	}
	return says(pastLimit) && (says(namesTokens) && !says(strayToken) || says(namesSize) && (says(namesInput) || says(namesRequest)))
}

// strayToken is a token that is not a unit of length.
var strayToken = pattern(`(?:unexpected|invalid|access|auth|bearer|special|continuation) token\b`)

// The ways in which overflow messages state the two sizes, most exact first.
var (
	inputSizes = []lazyPattern{
		pattern(`(\d+) (?:in the messages|in your prompt|of text input|input tokens|.inputs. tokens)`),
		pattern(`(?:resulted in|requested:?|requested about|contains|too long:|context limit:|token count of|current length is) (\d+)`),
		pattern(`(?:token count|request|input|input length|prompt|prompt tokens) \((?:length )?(\d+)`),
		pattern(`input length (\d+)`),
	}
	windowSizes = []lazyPattern{
		pattern(`(?:context|model|maximum prompt|(?:maximum|allowed) input) (?:length|window) (?:is only |is |of |\()?(\d+)`),
		pattern(`(?:>|<=) (\d+)`),
		pattern(`(?:tokens allowed|context size|limit of|limit is|token limit:|max size:|model maximum) \(?(\d+)`),
		pattern(`input length should be \[1, ?(\d+)`),
		pattern(`(\d+) maximum context length`),
	}
	largeNumber = pattern(`(?:^|[\s(\[=:：\p{Han}])(\d{4,8})\b(?:[^-]|$)`)
	otherUnit   = pattern(`characters|\bbytes\b|\barray\b|\d ?[km]i?b\b`)
)

// sizes returns the tokens of the request and of the window, or 0 for one that is not stated.
func (r *report) sizes() (input, window int) {
	if r.says(otherUnit) && !r.says(namesTokens) {
		return 0, 0
	}
	input = cmp.Or(Decode[Number](r.Get("n_prompt_tokens")).Count(), r.number(inputSizes...))
	window = cmp.Or(Decode[Number](r.Get("n_ctx")).Count(), r.number(windowSizes...))
	// In unknown words, two large numbers can only be the window and what exceeds it.
	if found := largeNumber().FindAllStringSubmatch(r.text, 3); (input == 0 || window == 0) && len(found) == 2 && !r.says(namesOutputLimit) {
		first, _ := strconv.Atoi(found[0][1])
		second, _ := strconv.Atoi(found[1][1])
		return max(first, second), min(first, second)
	}
	return input, window
}

// number returns the number that the first matching pattern captures, or 0.
func (r *report) number(patterns ...lazyPattern) int {
	for _, p := range patterns {
		if match := p().FindStringSubmatch(r.text); match != nil {
			return Decode[Number]([]byte(match[1])).Count()
		}
	}
	return 0
}
