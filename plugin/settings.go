package plugin

import (
	"context"
	"encoding/json"
	"fmt"
)

// Settings is where plugins load and save their settings: one JSON value for
// each plugin's name, and for "", the agent itself. A tenant's plugin is "tenant=TENANT/NAME".
type Settings interface {
	// Load returns nil if nothing was saved.
	Load(ctx context.Context, plugin string) (json.RawMessage, error)
	Save(ctx context.Context, plugin string, settings json.RawMessage) error
}

// LoadSettings decodes the plugin's settings into the pointer, as
// [json.Unmarshal] does. What was never saved keeps its value, so fill in the
// defaults first.
func (h *Host) LoadSettings(ctx context.Context, into any) error {
	data, err := h.registry.agent.Settings.Load(ctx, h.storedName())
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("load the settings of plugin %q: %w", h.name, err)
	}
	return nil
}

// SaveSettings replaces the plugin's settings with the JSON of a value.
func (h *Host) SaveSettings(ctx context.Context, settings any) error {
	data, err := json.Marshal(settings)
	if err == nil {
		err = h.registry.agent.Settings.Save(ctx, h.storedName(), data)
	}
	if err != nil {
		return fmt.Errorf("save the settings of plugin %q: %w", h.name, err)
	}
	return nil
}

// storedSettings keeps settings in the journal.
type storedSettings struct{ data Data[json.RawMessage] }

func (s storedSettings) Load(ctx context.Context, plugin string) (json.RawMessage, error) {
	settings, _, err := s.data.Get(ctx, "plugin/"+plugin)
	return settings, err
}

func (s storedSettings) Save(ctx context.Context, plugin string, settings json.RawMessage) error {
	return s.data.Put(ctx, "plugin/"+plugin, settings)
}
