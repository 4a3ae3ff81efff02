package schema

import (
	"strings"
	"testing"
)

func TestAnUnknownTypeIsRefusedWhereverItStands(t *testing.T) {
	for _, source := range []string{
		`{"type":"zork"}`, `{"type":["null","zork"]}`, `{"properties":{"a":{"items":{"type":"zork"}}}}`,
		`{"anyOf":[true,{"type":"zork"}]}`, `{"$defs":{"a":{"type":"zork"}}}`,
	} {
		if _, err := Compile([]byte(source)); err == nil || !strings.Contains(err.Error(), `the type "zork"`) {
			t.Errorf("%s gives %v", source, err)
		}
	}
	const data = `{"properties":{"type":{"type":["integer","null"]}},"default":{"type":"zork"},"enum":[{"type":"zork"}]}`
	if _, err := Compile([]byte(data)); err != nil {
		t.Errorf("a value was taken for a schema: %v", err)
	}
}
