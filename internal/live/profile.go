package live

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/plugin"
)

const defaultPoolIdle = 5 * time.Minute

// resolve asks the application for a session's profile, and starts its plugins, which go
// on until done is called. The profile is nil after an error, and if the agent has no resolver.
func (s *Sessions) resolve(ctx context.Context, session string, meta map[string]string) (_ *engine.Profile, done func(), err error) {
	e := s.engine
	resolver, nothing := e.Config().Resolve, func() {}
	if resolver == nil {
		return nil, nothing, nil
	}
	profile, err := safely.Get(e.Logger, "the hook", func() (*engine.Profile, error) { return resolver(ctx, meta) })
	if err != nil {
		return nil, nothing, engine.Errorf(engine.CodeHook, "Resolve: %w", err)
	}
	if len(profile.Plugins)+len(profile.WithoutPlugins) == 0 {
		return profile, nothing, nil
	}
	key, idle := poolKey{settings: pluginSettings(profile)}, cmp.Or(profile.PoolIdle, defaultPoolIdle)
	if profile.PoolKey == "" { // only the session's children share them, as their calls are judged
		key.session, idle = session, 0
	}
	profile.Layer, done, err = s.pool.acquire(ctx, key, idle, func(ctx context.Context) (pluginhost.Layer, error) {
		return e.Plugins.(pluginhost.Extender[plugin.Plugin]).Extend(ctx, pluginhost.Extension[plugin.Plugin]{
			Tenant: profile.Tenant, Env: profile.Env, Add: profile.Plugins, Without: profile.WithoutPlugins,
		})
	})
	if err != nil {
		return nil, nothing, err
	}
	return profile, done, nil
}

// pluginSettings digests all that can be seen of what a profile's plugins are started with.
func pluginSettings(p *engine.Profile) [sha256.Size]byte {
	text := fmt.Appendf(nil, "%q %q %q %q", p.Tenant, p.PoolKey, p.Env, p.WithoutPlugins)
	for _, added := range p.Plugins {
		text = fmt.Appendf(text, " plugin %q", added.Name)
		for _, t := range added.Tools {
			text = fmt.Appendf(text, " %q", t.Name)
		}
	}
	return sha256.Sum256(text)
}
