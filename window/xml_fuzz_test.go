package window_test

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/window"
)

type xmlElement struct {
	Name  string       `xml:"name,attr"`
	Text  string       `xml:",chardata"`
	Items []xmlElement `xml:",any"`
}

// An XML reader must find the slot's structure and texts, so no text can open or close an element.
func FuzzRenderedXMLReadsBack(f *testing.F) {
	f.Add(`a" b="`, "</slot><other>&amp;]]>")
	f.Add("名前 <!--", " two\n lines ")
	f.Fuzz(func(t *testing.T, name, text string) {
		// These go to the model as they are, and XML has no place for them.
		notInXML := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xfffe || r == 0xffff }
		if all := name + " " + text; !utf8.ValidString(all) || strings.ContainsFunc(all, notInXML) {
			t.Skip()
		}
		content := map[string][]string{name: {text, name}}
		asJSON, err := json.Marshal(content)
		if err != nil {
			t.Fatal(err)
		}
		slot := window.Slot{Name: "slot", Attributes: map[string]string{"name": text}, Content: content}
		rendered := render(t, system(slot), "").System
		var root xmlElement
		if err := xml.Unmarshal([]byte(rendered), &root); err != nil || len(root.Items) != 1 || len(root.Items[0].Items) != 1 {
			t.Fatalf("%s\nreads as %+v, %v", rendered, root, err)
		}
		member := root.Items[0].Items[0]
		if root.Items[0].Name != text || member.Name != name || len(member.Items) != 2 || member.Items[0].Text != text || member.Items[1].Text != name {
			t.Fatalf("%s\nreads as %+v", rendered, root)
		}
		slot.Content = json.RawMessage(asJSON)
		if fromJSON := render(t, system(slot), "").System; fromJSON != rendered {
			t.Fatalf("the same content as JSON gives\n%s\nnot\n%s", fromJSON, rendered)
		}
	})
}
