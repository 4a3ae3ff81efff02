package llamatest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// checkpoint is SmolLM2 as Hugging Face publishes it. llama.cpp's own converter
// is not in its packages and needs PyTorch, and this one model needs little of it.
type checkpoint struct {
	config struct {
		Window      int     `json:"max_position_embeddings"`
		Layers      int     `json:"num_hidden_layers"`
		Width       int     `json:"hidden_size"`
		FeedForward int     `json:"intermediate_size"`
		Heads       int     `json:"num_attention_heads"`
		KeyHeads    int     `json:"num_key_value_heads"`
		Epsilon     float32 `json:"rms_norm_eps"`
		RopeBase    float32 `json:"rope_theta"`
		BOS         int     `json:"bos_token_id"`
		EOS         int     `json:"eos_token_id"`
	}
	tokenizer struct {
		Control []struct{ ID int } `json:"added_tokens"`
		Model   struct {
			Vocab  map[string]int
			Merges []string
		}
	}
	tensors map[string]struct {
		Shape   []int
		Offsets [2]int `json:"data_offsets"`
	}
	// weights holds the tensors, in bfloat16.
	weights []byte
}

// tensorNames turns the checkpoint's names into llama.cpp's.
var tensorNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.o_proj", "attn_output", "self_attn.", "attn_", "mlp.", "ffn_", "_proj", "", ".weight", "")

// convert returns the checkpoint in folder as a GGUF file, with the given chat template.
func convert(folder, template string) ([]byte, error) {
	c, err := readCheckpoint(folder)
	if err != nil {
		return nil, fmt.Errorf("reading the model in %s: %w", folder, err)
	}
	g := gguf{data: make(encoded, 0, len(c.weights)+1<<20)}
	g.setText("tokenizer.chat_template", template)
	c.addArchitecture(&g)
	c.addVocabulary(&g)
	c.addTensors(&g)
	return g.bytes(), nil
}

func readCheckpoint(folder string) (*checkpoint, error) {
	config, configErr := os.ReadFile(filepath.Join(folder, "config.json"))
	tokenizer, tokenizerErr := os.ReadFile(filepath.Join(folder, "tokenizer.json"))
	file, fileErr := os.ReadFile(filepath.Join(folder, "model.safetensors"))
	if err := errors.Join(configErr, tokenizerErr, fileErr); err != nil {
		return nil, err
	}
	// A safetensors file is the length of a JSON header, the header, and the data.
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(len(file)-8) {
		return nil, errors.New("model.safetensors has no header")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	c := &checkpoint{weights: file[end:]}
	err := errors.Join(json.Unmarshal(config, &c.config), json.Unmarshal(tokenizer, &c.tokenizer), json.Unmarshal(file[8:end], &c.tensors))
	delete(c.tensors, "__metadata__")
	return c, err
}

func (c *checkpoint) addArchitecture(g *gguf) {
	g.setText("general.architecture", "llama")
	g.setInt("llama.context_length", c.config.Window)
	g.setInt("llama.block_count", c.config.Layers)
	g.setInt("llama.embedding_length", c.config.Width)
	g.setInt("llama.feed_forward_length", c.config.FeedForward)
	g.setInt("llama.attention.head_count", c.config.Heads)
	g.setInt("llama.attention.head_count_kv", c.config.KeyHeads)
	g.setFloat("llama.attention.layer_norm_rms_epsilon", c.config.Epsilon)
	g.setFloat("llama.rope.freq_base", c.config.RopeBase)
}

func (c *checkpoint) addVocabulary(g *gguf) {
	tokens := make([]string, len(c.tokenizer.Model.Vocab))
	for token, id := range c.tokenizer.Model.Vocab {
		tokens[id] = token
	}
	types := slices.Repeat([]int{tokenNormal}, len(tokens))
	for _, token := range c.tokenizer.Control {
		types[token.ID] = tokenControl
	}
	g.setText("tokenizer.ggml.model", "gpt2")
	g.setText("tokenizer.ggml.pre", "smollm")
	setArray(g, "tokenizer.ggml.tokens", typeString, tokens, encoded.text)
	setArray(g, "tokenizer.ggml.token_type", typeInt32, types, encoded.uint32)
	setArray(g, "tokenizer.ggml.merges", typeString, c.tokenizer.Model.Merges, encoded.text)
	g.setInt("tokenizer.ggml.bos_token_id", c.config.BOS)
	g.setInt("tokenizer.ggml.eos_token_id", c.config.EOS)
	g.setFalse("tokenizer.ggml.add_bos_token")
}

func (c *checkpoint) addTensors(g *gguf) {
	for _, source := range slices.Sorted(maps.Keys(c.tensors)) {
		tensor, name := c.tensors[source], tensorNames.Replace(source)
		data := c.weights[tensor.Offsets[0]:tensor.Offsets[1]]
		if len(tensor.Shape) == 1 { // llama.cpp wants the norms in float32
			g.addTensor(name, widen(data), tensor.Shape[0])
			continue
		}
		if strings.HasSuffix(name, "attn_q") || strings.HasSuffix(name, "attn_k") {
			data = interleaveHalves(data, c.config.Width/c.config.Heads, len(data)/tensor.Shape[0])
		}
		g.addEncodedTensor(name, tensorBFloat16, data, tensor.Shape[1], tensor.Shape[0])
	}
}

// widen decodes bfloat16 values, each of which is the upper half of a float32.
func widen(data []byte) (values []float32) {
	for value := range slices.Chunk(data, 2) {
		values = append(values, math.Float32frombits(uint32(binary.LittleEndian.Uint16(value))<<16))
	}
	return values
}

// interleaveHalves reorders each attention head's rows for the rotary embedding.
// The checkpoint pairs a row with the one half a head later, and llama.cpp with the next.
func interleaveHalves(matrix []byte, headRows, rowBytes int) (reordered []byte) {
	for head := range slices.Chunk(matrix, headRows*rowBytes) {
		rows := slices.Collect(slices.Chunk(head, rowBytes))
		for i := range headRows / 2 {
			reordered = append(append(reordered, rows[i]...), rows[i+headRows/2]...)
		}
	}
	return reordered
}
