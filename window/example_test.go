package window_test

import (
	"fmt"
	"log"

	"github.com/heddle/heddle/window"
)

func ExampleSections_Render() {
	sections := window.Sections{System: window.Section{Slots: []window.Slot{
		{Name: "identity", Order: new(10), Attributes: map[string]string{"lang": "en"}, Content: "You review R&D budgets."},
		{Name: "rules", Order: new(20), Content: []string{"Cite the line item."}},
		{Name: "limits", Content: map[string]int{"retries": 3}},
	}}}
	text, err := sections.Render("Be brief.")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(text.System)
	// Output:
	// <system_context>
	//   <identity lang="en">You review R&amp;D budgets.</identity>
	//   <rules>
	//     <item>Cite the line item.</item>
	//   </rules>
	//   <instructions>Be brief.</instructions>
	//   <limits>
	//     <item name="retries">3</item>
	//   </limits>
	// </system_context>
}
