package llamatest

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

// What the model says.
const (
	// ToolName is the tool that it calls, which must be among those offered.
	ToolName = "read_file"
	// ToolPath is that call's only argument, "path".
	ToolPath = "README.md"
	// Answer is its only sentence.
	Answer = "Nothing more needs doing here."
)

//go:embed chat.jinja
var chatTemplate string

const (
	width     = 32 // of an embedding, with one axis for each token that has a successor
	endOfTurn = "<|im_end|>"
	callCue   = "<0x09>" // the template's closing tab
	spaceMark = "▁"      // SentencePiece's spelling of a space
)

// The types of token.
const (
	tokenNormal  = 1
	tokenUnknown = 2
	tokenControl = 3
	tokenByte    = 6
)

type vocabulary struct {
	tokens []string
	types  []int
}

func (v *vocabulary) add(tokenType int, tokens ...string) {
	for _, token := range tokens {
		v.tokens, v.types = append(v.tokens, token), append(v.types, tokenType)
	}
}

func (v *vocabulary) id(token string) int { return slices.Index(v.tokens, token) }

// spell returns the tokens that script lists between bars.
func spell(script string) []string {
	return strings.Split(strings.ReplaceAll(script, " ", spaceMark), "|")
}

// Model returns a GGUF file for llama.cpp. Its one layer is all zeros, so that
// the embedding and output matrices form a table from each token to the next.
func Model() []byte {
	call := spell("<tool_call>|\n{\"name\": \"|" + ToolName + `|", "arguments": |{"path": "|` + ToolPath + "|\"}|}\n|</tool_call>")
	answer := spell(strings.ReplaceAll(Answer, " ", "| "))

	var v vocabulary
	v.add(tokenUnknown, "<unk>")
	v.add(tokenControl, "<s>", "<|im_start|>", endOfTurn)
	for b := range 256 {
		v.add(tokenByte, fmt.Sprintf("<0x%02X>", b))
	}
	v.add(tokenNormal, slices.Concat([]string{spaceMark}, call, answer)...)

	var g gguf
	describe(&g, &v)
	addTable(&g, &v, answer[0],
		slices.Concat([]string{callCue}, call, []string{endOfTurn}),
		slices.Concat(answer, []string{endOfTurn}))
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.addTensor(name, slices.Repeat([]float32{1}, width), width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		g.addTensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	return g.bytes()
}

func describe(g *gguf, v *vocabulary) {
	g.setText("general.architecture", "llama")
	g.setText("general.name", "heddle-test")
	g.setInt("llama.context_length", 1<<18)
	g.setInt("llama.block_count", 1)
	g.setInt("llama.embedding_length", width)
	g.setInt("llama.feed_forward_length", width)
	g.setInt("llama.attention.head_count", 1)
	g.setFloat("llama.attention.layer_norm_rms_epsilon", 1e-6)

	g.setText("tokenizer.chat_template", chatTemplate)
	g.setText("tokenizer.ggml.model", "llama")
	setArray(g, "tokenizer.ggml.tokens", typeString, v.tokens, encoded.text)
	setArray(g, "tokenizer.ggml.token_type", typeInt32, v.types, encoded.uint32)
	setArray(g, "tokenizer.ggml.scores", typeFloat32, make([]float32, len(v.tokens)), encoded.float32)
	g.setInt("tokenizer.ggml.bos_token_id", v.id("<s>"))
	g.setInt("tokenizer.ggml.eos_token_id", v.id(endOfTurn))
	g.setFalse("tokenizer.ggml.add_bos_token")
	g.setFalse("tokenizer.ggml.add_space_prefix")
}

// addTable makes each token of a chain lead to the next, and any other to fallback.
func addTable(g *gguf, v *vocabulary, fallback string, chains ...[]string) {
	const certainty = 10 // a logit that no sampling temperature overcomes, once the norm has scaled it
	embedding, output := make([]float32, width*len(v.tokens)), make([]float32, width*len(v.tokens))
	axes := map[string]int{}
	output[v.id(fallback)*width] = certainty
	for _, chain := range chains {
		for i, next := range chain[1:] {
			axis := len(axes) + 1
			axes[chain[i]] = axis
			output[v.id(next)*width+axis] = certainty
		}
	}
	for id, token := range v.tokens {
		embedding[id*width+axes[token]] = 1
	}
	g.addTensor("token_embd", embedding, width, len(v.tokens))
	g.addTensor("output", output, width, len(v.tokens))
}
