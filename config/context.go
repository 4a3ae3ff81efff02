package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/jinja"
	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/window"
)

// contextFileKeys defines context.yaml.
type contextFileKeys struct {
	System      sectionKeys `key:"system,required" doc:"Forms the system message. It needs an enabled slot."`
	Memory      sectionKeys `key:"memory" doc:"Fixed background that follows the system message. It queries nothing."`
	BeforeInput sectionKeys `key:"before_current_input" doc:"Stored ahead of each run's input, once."`
}

type sectionKeys struct {
	Slots    []slotKeys `key:"slots" doc:"The section's pieces. With none enabled, nothing is sent."`
	Template string     `key:"template" doc:"A Jinja file that renders the slots. The default rendering is XML."`
	MaxChars int        `key:"max_chars" min:"1" doc:"Makes a longer text an error. The default is no limit."`
}

type slotKeys struct {
	Name       string            `key:"name,required" doc:"An XML name, unique in its section. The system slot named instructions is the agent's instruction."`
	Content    *yamlfile.Value   `key:"content" doc:"Any value. Mappings keep their order."`
	File       string            `key:"file" doc:"A text file, such as AGENTS.md, in place of content. It is read once, at the start."`
	Order      int               `key:"order" default:"100" doc:"Slots sort by order, lowest first, and then by name."`
	Attributes map[string]string `key:"attributes" format:"text" doc:"Attributes of the slot's XML element."`
	Enabled    bool              `key:"enabled" default:"true" doc:"A slot that is not enabled is left out."`
}

// contextLoader reads one context.yaml.
type contextLoader struct {
	*loader
	file *yamlfile.File
	// folder is the absolute one of context.yaml.
	folder    string
	templates []*jinja.Template
}

func (l *loader) loadContext() {
	if l.keys.Context == nil || l.keys.Context.Path == "" {
		return
	}
	if l.yaml.Has("system") {
		l.yaml.Report("context", "cannot be set together with system: move that text to a system slot named instructions")
	}
	name, path := l.display(l.keys.Context.Path), resolve(l.dir, l.keys.Context.Path)
	text, err := l.read(path)
	if err != nil {
		l.reportUnreadable("context.path", name, err)
		return
	}
	file, parsed := yamlfile.Parse(name, text, l.maxBytes)
	if parsed {
		(&contextLoader{loader: l, file: file, folder: filepath.Dir(path)}).loadSections()
	}
	l.elsewhere = append(l.elsewhere, problemsOf(file)...)
	l.warnings = append(l.warnings, file.Warnings()...)
}

func (c *contextLoader) loadSections() {
	var keys contextFileKeys
	c.file.Decode(&keys)
	c.base.Sections = window.Sections{
		System:      c.loadSection("system", keys.System),
		Memory:      c.loadSection("memory", keys.Memory),
		BeforeInput: c.loadSection("before_current_input", keys.BeforeInput),
	}
	for _, slot := range c.base.Sections.System.Slots {
		if text, isText := slot.Content.(string); isText && slot.Name == "instructions" && !slot.Disabled {
			c.base.Instruction = text
		}
	}
	if !slices.ContainsFunc(c.base.Sections.System.Slots, isEnabled) && c.file.Has("system") && !c.file.Failed("system") {
		c.file.Report("system", "needs an enabled slot")
	}
	for key, sections := range map[string]window.Sections{
		"system":               {System: c.base.Sections.System},
		"memory":               {Memory: c.base.Sections.Memory},
		"before_current_input": {BeforeInput: c.base.Sections.BeforeInput},
	} {
		if !c.file.Failed(key) {
			c.checkRendering(key, sections)
		}
	}
	for _, template := range c.templates {
		c.sources = append(c.sources, template.Files()...)
	}
}

func (c *contextLoader) loadSection(key string, keys sectionKeys) window.Section {
	section := window.Section{MaxChars: keys.MaxChars}
	named := map[string]bool{}
	for i, slot := range keys.Slots {
		slotKey := yamlfile.Index(key+".slots", i)
		if named[slot.Name] && slot.Name != "" {
			c.file.Report(slotKey+".name", "the section already has a slot named %q", slot.Name)
		}
		named[slot.Name] = true
		section.Slots = append(section.Slots, c.loadSlot(slotKey, slot))
	}
	if keys.Template != "" {
		template, err := jinja.Load(resolve(c.folder, keys.Template), c.maxBytes)
		if err != nil {
			c.file.Report(key+".template", "%s: %s", keys.Template, explain(err))
			return section
		}
		section.Template, c.templates = template.Render, append(c.templates, template)
	}
	return section
}

func (c *contextLoader) loadSlot(key string, keys slotKeys) window.Slot {
	slot := window.Slot{Name: keys.Name, Content: keys.Content.Content(), Order: &keys.Order, Attributes: keys.Attributes, Disabled: !keys.Enabled}
	if err := checkNames(window.Slot{Name: keys.Name}); err != nil && keys.Name != "" {
		c.file.Report(key+".name", "%v", err)
	} else if err := checkNames(slot); err != nil && keys.Name != "" {
		c.file.Report(key+".attributes", "%v", err)
	}
	switch {
	case keys.File != "" && keys.Content != nil:
		c.file.Report(key+".file", "cannot be set together with content")
	case keys.File == "" && keys.Content == nil && keys.Attributes == nil && keys.Enabled && keys.Name != "instructions":
		c.warnings = append(c.warnings, fmt.Sprintf("The context slot %q has neither content nor a file.", keys.Name))
	case keys.File != "" && keys.Enabled:
		text, err := c.read(resolve(c.folder, keys.File))
		if err != nil {
			c.file.Report(key+".file", "%s: %s", keys.File, explain(err))
		} else if strings.TrimSpace(text) == "" {
			c.warnings = append(c.warnings, fmt.Sprintf("The file %s of the context slot %q is empty.", keys.File, keys.Name))
		}
		slot.Content = text
	}
	return slot
}

func checkNames(slot window.Slot) error {
	slot.Disabled = true
	_, err := window.Sections{Memory: window.Section{Slots: []window.Slot{slot}}}.Render("")
	return errors.Unwrap(err) // without the section's name
}

func isEnabled(slot window.Slot) bool { return !slot.Disabled }

func (c *contextLoader) checkRendering(key string, sections window.Sections) {
	text, err := sections.Render("")
	slots := slices.Concat(sections.System.Slots, sections.Memory.Slots, sections.BeforeInput.Slots)
	if err == nil && strings.TrimSpace(text.System+text.Memory+text.BeforeInput) == "" && slices.ContainsFunc(slots, isEnabled) {
		c.warnings = append(c.warnings, fmt.Sprintf("The template of the context section %s renders none of its slots.", key))
	}
	err = errors.Unwrap(err) // without the section's name
	if _, inTemplate := errors.AsType[*jinja.Error](err); inTemplate {
		c.file.Report(key+".template", "%v", err)
	} else if err != nil {
		c.file.Report(key+".max_chars", "%v", err)
	}
}
