package window

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
)

var (
	xmlName          = regexp.MustCompile(`^[\pL_][\pL\pN\pM_.:-]*$`)
	textEscaper      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	attributeEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

	errTooDeep = fmt.Errorf("the content is nested more than %d levels deep", jsonx.MaxDepth)
)

// element holds either text or children.
type element struct {
	tag        string
	attributes map[string]string
	text       string
	children   []element
}

func renderXML(root string, slots []Slot) (string, error) {
	section := element{tag: root}
	for _, slot := range slots {
		child := element{tag: slot.Name, attributes: slot.Attributes}
		if err := child.fill(slot.Content, 0); err != nil {
			return "", fmt.Errorf("slot %q: %w", slot.Name, err)
		}
		section.children = append(section.children, child)
	}
	var out strings.Builder
	section.write(&out, "")
	return out.String(), nil
}

// write leaves the lines of a text unindented, since their spacing may matter.
func (e *element) write(out *strings.Builder, indent string) {
	out.WriteString(indent + "<" + e.tag)
	for _, name := range slices.Sorted(maps.Keys(e.attributes)) {
		out.WriteString(" " + name + `="` + attributeEscaper.Replace(e.attributes[name]) + `"`)
	}
	out.WriteString(">" + textEscaper.Replace(e.text))
	for _, child := range e.children {
		out.WriteByte('\n')
		child.write(out, indent+"  ")
	}
	if len(e.children) > 0 {
		out.WriteString("\n" + indent)
	}
	out.WriteString("</" + e.tag + ">")
}

// fill gives the element its text or its items.
func (e *element) fill(content any, depth int) error {
	if depth > jsonx.MaxDepth {
		return errTooDeep
	}
	value := reflect.ValueOf(content)
	if content == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil
	}
	switch content := content.(type) {
	case Fields:
		for _, field := range content {
			if err := e.addItem(map[string]string{"name": field.Name}, field.Value, depth); err != nil {
				return err
			}
		}
		return nil
	case []byte:
		e.text = string(content)
		return nil
	case json.Marshaler, encoding.TextMarshaler:
		return e.fillAsJSON(content, depth)
	}
	switch value.Kind() {
	case reflect.Pointer:
		return e.fill(value.Elem().Interface(), depth+1)
	case reflect.Struct:
		return e.fillAsJSON(content, depth)
	case reflect.Map:
		return e.fill(sortedFields(value), depth)
	case reflect.Slice, reflect.Array:
		for _, item := range value.Seq2() {
			if err := e.addItem(nil, item.Interface(), depth); err != nil {
				return err
			}
		}
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return fmt.Errorf("a %T cannot be content", content)
	case reflect.Float32, reflect.Float64:
		e.text = floatText(content)
	default:
		e.text = fmt.Sprint(content)
	}
	return nil
}

func (e *element) addItem(attributes map[string]string, content any, depth int) error {
	item := element{tag: "item", attributes: attributes}
	err := item.fill(content, depth+1)
	e.children = append(e.children, item)
	return err
}

func (e *element) fillAsJSON(content any, depth int) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if content, err = decodeInOrder(decoder); err != nil {
		return err
	}
	return e.fill(content, depth)
}

// decodeInOrder reads one JSON value, with [Fields] for its objects.
func decodeInOrder(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if _, nested := token.(json.Delim); !nested {
		return token, err
	}
	var values []any
	for decoder.More() {
		value, err := decodeInOrder(decoder)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return values, err
	}
	var fields Fields
	for member := range slices.Chunk(values, 2) {
		fields = append(fields, Field{fmt.Sprint(member[0]), member[1]})
	}
	return fields, nil
}

func sortedFields(mapping reflect.Value) Fields {
	var fields Fields
	for key, value := range mapping.Seq2() {
		fields = append(fields, Field{fmt.Sprint(key.Interface()), value.Interface()})
	}
	slices.SortFunc(fields, func(a, b Field) int { return cmp.Compare(a.Name, b.Name) })
	return fields
}

// floatText writes 25000000 where fmt would write 2.5e+07.
func floatText(number any) string {
	if text, err := json.Marshal(number); err == nil {
		return string(text)
	}
	return fmt.Sprint(number)
}
