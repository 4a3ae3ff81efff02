// Package window describes what a model sees at each step.
//
// A request puts its stable parts first, so that the provider's prompt cache
// holds: the tools, the system message and the memory of [Sections], then the
// history, and last the step's snapshot, which each [Source] supplies afresh.
// A [Budget] keeps the whole small enough. Characters are Unicode code points.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

const (
	instructionSlot = "instructions"
	defaultOrder    = 100
)

// Sections is the fixed text of an agent's requests. The zero value sends the
// instruction alone.
type Sections struct {
	// System forms the system message.
	System Section
	// Memory is background that follows the system message.
	Memory Section
	// BeforeInput is stored ahead of each run's input.
	BeforeInput Section
}

// Section is a set of slots that render as one text. Without an enabled slot it
// renders as nothing.
type Section struct {
	Slots []Slot
	// MaxChars, if positive, makes a longer text an error.
	MaxChars int
	// Template replaces the default rendering, which is XML. It gets the enabled
	// slots, sorted, each with its Order set.
	Template func(slots []Slot) (string, error)
}

// Slot is one named piece of a [Section].
type Slot struct {
	// Name is an XML name, unique within the section.
	Name string
	// Content is text, a number, a bool, nil, or a slice, map or [Fields] of such
	// values. A map renders in the order of its keys, and a struct as its JSON would.
	Content any
	// Order sorts slots, lowest first and then by name. Nil means 100.
	Order *int
	// Attributes has XML names as its keys.
	Attributes map[string]string
	Disabled   bool
}

// Fields is a mapping that keeps its order.
type Fields []Field

// Field is one member of [Fields].
type Field struct {
	Name  string
	Value any
}

// Rendered is the text of each section.
type Rendered struct {
	System, Memory, BeforeInput string
}

// Render returns the text of the sections.
//
// An instruction that is not empty becomes the content of the system slot named
// "instructions", which is added or enabled as needed. If System has neither
// slots nor a template, the system message is the instruction as it is.
// Otherwise System must have an enabled slot.
func (s Sections) Render(instruction string) (Rendered, error) {
	var text Rendered
	var err error
	if text.System, err = s.System.renderSystem(instruction); err != nil {
		return Rendered{}, fmt.Errorf("section system: %w", err)
	}
	if text.Memory, err = s.Memory.render("memory_context"); err != nil {
		return Rendered{}, fmt.Errorf("section memory: %w", err)
	}
	if text.BeforeInput, err = s.BeforeInput.render("before_current_input_context"); err != nil {
		return Rendered{}, fmt.Errorf("section before_current_input: %w", err)
	}
	return text, nil
}

func (s Section) renderSystem(instruction string) (string, error) {
	if len(s.Slots) == 0 && s.Template == nil {
		return instruction, s.checkSize(instruction)
	}
	if instruction != "" {
		s.Slots = slices.Clone(s.Slots)
		if i := slices.IndexFunc(s.Slots, func(slot Slot) bool { return slot.Name == instructionSlot }); i >= 0 {
			s.Slots[i].Content, s.Slots[i].Disabled = instruction, false
		} else {
			s.Slots = append(s.Slots, Slot{Name: instructionSlot, Content: instruction})
		}
	}
	if !slices.ContainsFunc(s.Slots, func(slot Slot) bool { return !slot.Disabled }) {
		return "", errors.New("it needs an enabled slot or an instruction")
	}
	return s.render("system_context")
}

func (s Section) render(root string) (string, error) {
	slots, err := s.enabledSlots()
	if err != nil {
		return "", err
	}
	var text string
	switch {
	case len(slots) == 0:
	case s.Template != nil:
		text, err = s.Template(slots)
	default:
		text, err = renderXML(root, slots)
	}
	if err != nil {
		return "", err
	}
	return text, s.checkSize(text)
}

// enabledSlots checks all slots, and returns the enabled ones in order.
func (s Section) enabledSlots() ([]Slot, error) {
	var enabled []Slot
	seen := map[string]bool{}
	for _, slot := range s.Slots {
		if err := slot.checkNames(); err != nil {
			return nil, err
		}
		if seen[slot.Name] {
			return nil, fmt.Errorf("two slots are named %q", slot.Name)
		}
		seen[slot.Name] = true
		if slot.Order == nil {
			slot.Order = new(defaultOrder)
		}
		if !slot.Disabled {
			enabled = append(enabled, slot)
		}
	}
	slices.SortFunc(enabled, func(a, b Slot) int {
		return cmp.Or(cmp.Compare(*a.Order, *b.Order), cmp.Compare(a.Name, b.Name))
	})
	return enabled, nil
}

func (s Slot) checkNames() error {
	const rule = `start with a letter or "_", and go on with those, digits, "-" or "."`
	if !xmlName.MatchString(s.Name) {
		return fmt.Errorf("slot name %q is not an XML name: %s", s.Name, rule)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Attributes)) {
		if !xmlName.MatchString(name) {
			return fmt.Errorf("slot %q: attribute %q is not an XML name: %s", s.Name, name, rule)
		}
	}
	return nil
}

func (s Section) checkSize(text string) error {
	if s.MaxChars < 0 {
		return fmt.Errorf("max_chars is %d, and cannot be negative", s.MaxChars)
	}
	if size := utf8.RuneCountInString(text); s.MaxChars > 0 && size > s.MaxChars {
		return fmt.Errorf("its text has %d characters, and max_chars is %d", size, s.MaxChars)
	}
	return nil
}
