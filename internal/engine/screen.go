package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/plugin"
)

// InputHook returns the hook for what is sent to a session, or nil if no plugin guards
// input. The hook waits for those that do to start, and fails if a required one has not.
func (e *Engine) InputHook(sessionID string, meta map[string]string) screen.Hook {
	if !e.Plugins.GuardsInput() {
		return nil
	}
	return func(ctx context.Context, content plugin.Content) ([]string, error) {
		view, err := e.Plugins.AcquireGuards(ctx)
		if errors.Is(err, plugin.ErrNotReady) {
			return nil, Errorf(CodeHook, "%w", &Later{Err: err}) // so that a job fires again
		} else if err != nil {
			return nil, err
		}
		defer view.Release()
		return e.beforeStore(view.Bind(ctx), content, sessionID, meta)
	}
}

// storeHook returns the hook for what a step produces, or nil if its plugins have none.
func (s *session) storeHook() screen.Hook {
	plugins, meta := s.view.plugins, s.fold.Created.Meta
	if !plugins.GuardsStore() && plugins.Missing() == nil {
		return nil
	}
	return func(ctx context.Context, content plugin.Content) ([]string, error) {
		if err := s.checkRequired(); err != nil {
			return nil, err
		}
		return s.engine.beforeStore(plugins.Bind(ctx), content, s.id.Session, meta)
	}
}

// beforeStore runs the point, and turns what its handlers refuse or get wrong into an error.
func (e *Engine) beforeStore(ctx context.Context, content plugin.Content, sessionID string, meta map[string]string) ([]string, error) {
	all, given := content.Texts, content.Texts
	if content.Kind == plugin.ContentFixed { // the owner's name signs their answers, and to block it would lock them out
		if given = slices.DeleteFunc(slices.Clone(all), func(text string) bool { return text == meta["user"] }); len(given) == 0 {
			return all, nil
		}
	}
	content.SessionID, content.Meta, content.Texts = sessionID, maps.Clone(meta), slices.Clone(given)
	left, err := plugin.BeforeStore.Run(ctx, e.Registry, content)
	switch {
	case err != nil:
		return nil, Errorf(CodeHook, "%w", err)
	case left.Block != "":
		return nil, Errorf(codeBlocked, "a guardrail blocked it: %s", left.Block)
	case len(left.Texts) != len(given):
		return nil, Errorf(CodeHook, "a handler of store.before got %d texts and returned %d", len(given), len(left.Texts))
	case content.Kind != plugin.ContentFixed:
		return left.Texts, nil
	case !slices.Equal(left.Texts, given):
		return nil, Errorf(codeBlocked, "a guardrail blocked it: an id, a key, meta or a schema has text that may not be stored")
	default:
		return all, nil
	}
}

// checkRequired returns an error that parks the run, if the step lacks a required plugin.
// Another process may have started it, and this one may get it by a reload.
func (s *session) checkRequired() error {
	if err := s.view.plugins.Missing(); err != nil {
		return Errorf(CodeHook, "%w", &Later{Err: err})
	}
	return nil
}
