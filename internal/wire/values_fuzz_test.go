package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"7", "0.5", "-1", "NaN", "Inf", "1e400", "99999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed, "")
		f.Add("", seed)
	}
	f.Fuzz(func(t *testing.T, seconds, milliseconds string) {
		got := RetryAfter(http.Header{"Retry-After": {seconds}, "Retry-After-Ms": {milliseconds}})
		if got < 0 {
			t.Fatalf("the wait is %v", got)
		}
		if n, err := strconv.ParseUint(seconds, 10, 16); err == nil && milliseconds == "" && got != time.Duration(n)*time.Second {
			t.Fatalf("the wait is %v", got)
		}
		if n, err := strconv.ParseUint(milliseconds, 10, 16); err == nil && n > 0 && got != time.Duration(n)*time.Millisecond {
			t.Fatalf("the wait is %v", got)
		}
	})
}

// decodeObject reads an object with encoding/json, or returns nil.
func decodeObject(data []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&object) != nil {
		return nil
	}
	return object
}

func FuzzAnObjectKeepsItsValueAndTakesAPatch(f *testing.F) {
	f.Add([]byte(`{"b": 12345678901234567890, "a": {"x": "\u00e9", "y": 1}}`), "a")
	f.Add([]byte(`{"a\"": [], "a\"": null}`), `a"`)
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		if !utf8.Valid(data) || !utf8.ValidString(name) {
			t.Skip()
		}
		want := decodeObject(data)
		object, err := ParseObject(data)
		if (err == nil) != (want != nil) {
			t.Fatalf("got %v, where encoding/json reads %v", err, want)
		}
		if err != nil {
			return
		}
		if got := decodeObject(object.JSON()); !reflect.DeepEqual(got, want) {
			t.Fatalf("it is written as %s", object.JSON())
		}
		object.Patch(Object{{name, []byte("null")}, {name + "+", []byte("null")}}.JSON())
		object.Patch(Object{{name + "+", []byte("true")}}.JSON())
		delete(want, name)
		want[name+"+"] = true
		if got := decodeObject(object.JSON()); !reflect.DeepEqual(got, want) {
			t.Fatalf("the patches give %s", object.JSON())
		}
	})
}
