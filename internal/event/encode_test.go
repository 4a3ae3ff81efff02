package event

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/jsonx"
)

// The fields are found by reflection, so one that is added and not written fails this.
func TestEventsAreWrittenAsTheirTagsSay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []string{"Step", "Reply", "CallStarted", "CallEnded", "Merged"} {
		for range 300 {
			e := new(Event)
			for _, field := range reflect.ValueOf(e).Elem().Fields() {
				if field.Kind() != reflect.Pointer { // the pointers are the kinds
					fill(t, random, field, 1)
				}
			}
			payload := reflect.ValueOf(e).Elem().FieldByName(kind)
			payload.Set(reflect.New(payload.Type().Elem()))
			fill(t, random, payload.Elem(), 0)
			got, err := e.marshal()
			want, wantErr := jsonx.Marshal(e)
			if (err != nil) != (wantErr != nil) || err == nil && string(got) != string(want) {
				t.Fatalf("got  %s, %v\nwant %s, %v", got, err, want, wantErr)
			}
		}
	}
}

var (
	texts = []string{"", "plain", "ends in {", "[", ":", "\"\\\n\x00\x1f\x7f", "<&>\u2028é世🙂", "broken \xff\xc3"}
	raws  = []string{`{ "b": [1.0, "\u0041"], "a": null }`, `null`, `""`, `{`}
)

// fill gives random content to about two thirds of what is exported.
func fill(t *testing.T, random *rand.Rand, v reflect.Value, depth int) {
	if !v.CanSet() || depth > 6 || depth > 0 && random.IntN(3) == 0 {
		return
	}
	switch v.Type() {
	case reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(raws[random.IntN(len(raws))]))
		return
	case reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(random.Int64N(2e15)).UTC()))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(random.Int64N(2000) - 100)
	case reflect.Uint8:
		v.SetUint(random.Uint64N(256))
	case reflect.String:
		v.SetString(texts[random.IntN(len(texts))])
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, random, v.Elem(), depth+1)
	case reflect.Struct:
		if !slices.ContainsFunc(reflect.VisibleFields(v.Type()), reflect.StructField.IsExported) {
			t.Fatalf("teach fill to make a %s", v.Type())
		}
		for _, field := range v.Fields() {
			fill(t, random, field, depth+1)
		}
	case reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(t, random, v.Index(i), depth+1)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range random.IntN(3) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, random, key, depth+1)
			fill(t, random, value, depth+1)
			v.SetMapIndex(key, value)
		}
	default:
		t.Fatalf("teach fill to make a %s", v.Type())
	}
}
