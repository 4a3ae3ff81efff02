package screen

import (
	"maps"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func (s *Screen) again(a *event.Again) {
	a.Input = s.Text(plugin.ContentPrompt, a.Input)
	s.JSON(plugin.ContentFixed, a.Schema)
	s.tools(a.Tools)
}

// rewound walks the copies that a rewind holds of earlier text.
func (s *Screen) rewound(r *event.Rewound) {
	w := &r.Window
	r.State, w.Snapshots = s.state(r.State), maps.Clone(w.Snapshots)
	w.Summary = edited(w.Summary, func(text *string) { *text = s.Summary(*text) })
	w.Entries = each(w.Entries, func(e *event.RestoredEntry) { e.Message = s.message(e.Message, e.Origin) })
	for hash, text := range w.Snapshots {
		w.Snapshots[hash] = s.Text(plugin.ContentContext, text)
	}
	r.Effects = each(r.Effects, func(e *event.Effect) {
		e.Arguments, e.Result = string(s.JSON(plugin.ContentArguments, []byte(e.Arguments))), s.Text(plugin.ContentResult, e.Result)
	})
}

func (s *Screen) message(m model.Message, origin event.Origin) model.Message {
	switch m.Role {
	case model.RoleTool:
		m.Parts = each(m.Parts, func(part *model.Part) {
			part.Result = edited(part.Result, func(r *model.ToolResult) { r.Content = s.Result(tool.Result{Content: r.Content}).Content })
		})
	case model.RoleAssistant:
		m.Parts = s.parts(plugin.ContentReply, m.Parts)
	default:
		for _, kind := range kindsOf(origin) {
			m.Parts = s.parts(kind, m.Parts)
		}
	}
	return m
}
