package api

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle"
)

// The media types of bodies.
const (
	MediaJSON    = "application/json"
	MediaLines   = "application/x-ndjson"
	MediaProblem = "application/problem+json"
	MediaEvents  = "text/event-stream"
)

// The server-sent events that close a stream. Their data is {} and a [Problem].
const (
	StreamEnd   = "end"
	StreamError = "error"
)

// Layout says where HTTP puts each field of an operation's parameters.
type Layout struct {
	Path, Query []Field
	// Body is nil if the operation takes none.
	Body *reflect.StructField
}

// Field is a parameter in the path or the query.
type Field struct {
	reflect.StructField
	// Key is its name in JSON and in the query, and Placeholder that in the path.
	Key, Placeholder string
}

// LayoutOf reads the tags of a struct of parameters.
func LayoutOf(params reflect.Type) (l Layout) {
	for _, f := range reflect.VisibleFields(params) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		_, isBody := f.Tag.Lookup("body")
		switch field := (Field{f, key, f.Tag.Get("path")}); {
		case isBody:
			l.Body = &f
		case f.Anonymous, l.Body != nil && f.Index[0] == l.Body.Index[0]:
		case field.Placeholder != "":
			l.Path = append(l.Path, field)
		default:
			l.Query = append(l.Query, field)
		}
	}
	return l
}

// inQuery, as a segment of a path, says that its value is in the query. That is
// how "." and "..", and ids with slashes, get past browsers and proxies that tidy paths.
const inQuery = "-"

// URL returns the path and the query for params.
func (l Layout) URL(path string, params reflect.Value) string {
	query := url.Values{}
	for _, f := range l.Path {
		text := fmt.Sprint(params.FieldByIndex(f.Index))
		if strings.Trim(text, ".") == "" || strings.Contains(text, "/") {
			query.Set(f.Key, text)
			text = inQuery
		}
		path = strings.Replace(path, "{"+f.Placeholder+"}", url.PathEscape(text), 1)
	}
	for _, f := range l.Query {
		switch value := params.FieldByIndex(f.Index); {
		case value.Kind() == reflect.Map:
			for name, item := range value.Seq2() {
				query.Set(f.Key+"["+name.String()+"]", item.String())
			}
		case value.IsZero():
		case f.Type == reflect.TypeFor[time.Time]():
			query.Set(f.Key, value.Interface().(time.Time).UTC().Format(time.RFC3339Nano))
		default:
			query.Set(f.Key, fmt.Sprint(value))
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// Fill undoes [Layout.URL]. Segments holds the path's values by placeholder.
func (l Layout) Fill(params reflect.Value, segments map[string]string, query url.Values) error {
	for _, f := range l.Path {
		text := segments[f.Placeholder]
		if text == inQuery && query.Has(f.Key) {
			text = query.Get(f.Key)
		}
		if err := f.set(params, text); err != nil {
			return err
		}
	}
	for _, f := range l.Query {
		if f.Type.Kind() == reflect.Map {
			object, err := members(query, f.Key)
			if err != nil {
				return err
			}
			params.FieldByIndex(f.Index).Set(reflect.ValueOf(object))
		} else if text := query.Get(f.Key); text != "" {
			if err := f.set(params, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// members collects the parameters of the form object[name]=value. It refuses
// other spellings, since a filter that is passed over would list everyone's sessions.
func members(query url.Values, object string) (map[string]string, error) {
	found := map[string]string{}
	for key := range query {
		if name, has := strings.CutPrefix(key, object+"["); has && strings.HasSuffix(name, "]") {
			found[name[:len(name)-1]] = query.Get(key)
		} else if strings.HasPrefix(key, object) {
			return nil, Errorf(heddle.CodeInvalid, "%.40s: write this filter as %s[NAME]=VALUE", key, object)
		}
	}
	return found, nil
}

func (f Field) set(params reflect.Value, text string) error {
	switch value := params.FieldByIndex(f.Index); value.Kind() {
	case reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return Errorf(heddle.CodeInvalid, "%s must be true or false, not %.40q", f.Key, text)
		}
		value.SetBool(truth)
	case reflect.Int, reflect.Int64:
		number, err := strconv.ParseInt(text, 10, f.Type.Bits())
		if err != nil || number < 0 && f.Tag.Get("minimum") == "0" {
			return Errorf(heddle.CodeInvalid, "%s must be a whole number from 0 up, not %.40q", f.Key, text)
		}
		value.SetInt(number)
	case reflect.Struct: // which is always a time
		moment, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return Errorf(heddle.CodeInvalid, "%s must be a time such as 2030-01-02T15:04:05Z, with any + written as %%2B, not %.40q", f.Key, text)
		}
		value.Set(reflect.ValueOf(moment))
	default:
		value.SetString(text)
	}
	return nil
}
