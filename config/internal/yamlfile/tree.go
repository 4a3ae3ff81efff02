package yamlfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// Value is any YAML value, with aliases and merge keys resolved. A field of
// type *Value takes whatever the file has, and is nil if that is nothing.
type Value struct {
	kind kind
	line int
	// text is a scalar as it was written, and tag the type that YAML sees in it.
	text, tag string
	quoted    bool
	// members of a list have no name.
	members []member

	// weight is about the value's size with its aliases written out.
	weight int64
	depth  int
}

type member struct {
	name  string
	line  int
	value *Value
}

// valueWeight makes many small values count against the allowance too.
const valueWeight = 16

type builder struct {
	file   *File
	source source
	// allowance is how much weight aliases may still add.
	allowance int64
	anchored  map[*yaml.Node]*Value
	level     int
}

// build returns nil after a problem that leaves the rest unreadable.
func (b *builder) build(node *yaml.Node, key string) *Value {
	if node.Kind == yaml.AliasNode {
		return b.alias(node, key)
	}
	v := &Value{line: node.Line, tag: node.ShortTag(), weight: valueWeight + int64(len(node.Value))}
	if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge"}, v.tag) {
		b.file.add(node.Line, key, fmt.Sprintf(`the tag %s is not supported: quote text that starts with "!"`, quote(v.tag)))
	}
	switch {
	case node.Kind != yaml.ScalarNode:
		b.level++
		defer func() { b.level-- }()
		if b.tooDeep(node, 0) || !b.fill(v, node, key) {
			return nil
		}
	case v.tag != "!!null":
		v.kind, v.text, v.quoted = scalar, node.Value, node.Style != 0
		if word := b.source.cutAtHash(node); word != "" && len(b.file.warnings) < maxProblems {
			b.file.warnings = append(b.file.warnings,
				fmt.Sprintf("%s:%d: %s: the text ends before %q, which starts a comment. Quote the text to keep it whole.", b.file.name, node.Line, key, word))
		}
	}
	if node.Anchor != "" {
		b.anchored[node] = v
	}
	return v
}

func (b *builder) tooDeep(node *yaml.Node, more int) bool {
	if b.level+more <= jsonx.MaxDepth {
		return false
	}
	b.file.add(node.Line, "", fmt.Sprintf("values nest more than %d deep", jsonx.MaxDepth))
	return true
}

func (b *builder) alias(node *yaml.Node, key string) *Value {
	target := b.anchored[node.Alias]
	if target == nil {
		b.file.add(node.Line, key, fmt.Sprintf("the alias %s is inside the value that it names", quote(node.Value)))
		return nil
	}
	if b.allowance -= target.weight; b.allowance < 0 {
		b.file.add(node.Line, key, "with its aliases written out, the file is over the size limit")
		return nil
	}
	if b.tooDeep(node, target.depth) {
		return nil
	}
	return target
}

func (b *builder) fill(v *Value, node *yaml.Node, key string) bool {
	if node.Kind == yaml.SequenceNode {
		v.kind = list
		for i, element := range node.Content {
			value := b.build(element, Index(key, i))
			if value == nil {
				return false
			}
			v.members = append(v.members, member{line: element.Line, value: value})
		}
	} else if v.kind = mapping; !b.fillMapping(v, node, key) {
		return false
	}
	v.depth = 1
	for _, m := range v.members {
		v.weight += int64(len(m.name)) + m.value.weight
		v.depth = max(v.depth, m.value.depth+1)
	}
	return true
}

func (b *builder) fillMapping(v *Value, node *yaml.Node, key string) bool {
	seen := map[string]int{}
	var merged []member
	for pair := range slices.Chunk(node.Content, 2) {
		line := pair[0].Line
		name := b.build(pair[0], key)
		if name == nil {
			return false
		}
		text := name.text
		if name.kind == null {
			text = pair[0].Value
		}
		path := join(key, clip.Head(text, 80))
		value := b.build(pair[1], path)
		switch {
		case value == nil:
			return false
		case name.kind > scalar:
			b.file.add(line, key, `a key must be text: quote a value that starts with "{" or "["`)
		case b.source.cutAtComma(pair[0], pair[1]):
			b.file.add(line, key, quote(text)+" stands alone: between braces, quote text that has a comma, and write 0.5 for 0,5")
		case name.tag == "!!merge":
			merged = append(merged, b.mergedMembers(value, line, path)...)
		case seen[text] > 0:
			b.file.add(line, path, fmt.Sprintf("this key is already set on line %d", seen[text]))
		default:
			seen[text] = line
			v.members = append(v.members, member{text, line, value})
		}
	}
	// The mapping's own keys win, and then the first that is merged.
	for _, m := range merged {
		if seen[m.name] == 0 {
			seen[m.name] = m.line
			v.members = append(v.members, m)
		}
	}
	return true
}

func (b *builder) mergedMembers(value *Value, line int, key string) (members []member) {
	sources := []member{{value: value}}
	if value.kind == list {
		sources = value.members
	}
	for _, source := range sources {
		if source.value.kind != mapping {
			b.file.add(line, key, "only a mapping, or a list of mappings, can be merged")
			return nil
		}
		members = append(members, source.value.members...)
	}
	return members
}

// Describe names a value in a message.
func (v *Value) Describe() string {
	switch v.kind {
	case null:
		return "nothing"
	case list:
		return "a list"
	case mapping:
		return "a mapping"
	default:
		return quote(v.text)
	}
}

func quote(text string) string { return fmt.Sprintf("%q", clip.Head(text, 60)) }
