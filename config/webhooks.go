package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/webhooks"
)

type webhookKeys struct {
	URL       string              `key:"url,required" doc:"Where each notice is posted."`
	SecretEnv string              `key:"secret_env,required" format:"variable" doc:"The variable that holds the signing secret: whsec_ followed by base64. It may hold several, between spaces."`
	Events    []plugin.NoticeType `key:"events" default:"[wait.started, wait.expired, run.ended]" enum:"wait.started wait.expired run.ended" doc:"What to send."`
	Name      string              `key:"name" doc:"What undelivered notices are kept under. With a name, they follow a change of url."`
	Timeout   seconds             `key:"timeout_seconds" default:"15" above:"0" max:"1e9" doc:"The time for one attempt."`
}

// webhookName leaves room for the prefix of the plugin's name.
var webhookName = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,56}$`)

func (l *loader) loadWebhooks() {
	seen := map[string]string{}
	for i, keys := range l.keys.Webhooks {
		key := yamlfile.Index("webhooks", i)
		if _, err := l.webhook(keys); err != nil && !errors.Is(err, webhooks.ErrSecret) && !l.yaml.Failed(key) {
			l.yaml.Report(key+".url", "%v", err)
		}
		if !webhookName.MatchString(keys.Name) {
			l.yaml.Report(key+".name", "must have at most 56 ASCII letters, digits, dots, hyphens or underscores")
		}
		if len(keys.Events) == 0 && !l.yaml.Failed(key) {
			l.yaml.Report(key+".events", "is empty: leave it out to send everything")
		}
		identity := cmp.Or(keys.Name, keys.URL)
		if earlier, taken := seen[identity]; taken && identity != "" {
			l.yaml.Report(key, "cannot be told from %s: give each a name of its own", earlier)
		}
		seen[identity] = key
	}
}

// webhook returns the plugin of one entry. Once the file has loaded, only its secret can be wrong.
func (f *File) webhook(keys webhookKeys) (plugin.Plugin, error) {
	secret := f.getenv(keys.SecretEnv)
	p, err := webhooks.New(webhooks.Options{URL: keys.URL, Secret: secret, Types: keys.Events, Name: keys.Name, Timeout: keys.Timeout.duration()})
	switch {
	case errors.Is(err, webhooks.ErrSecret) && secret == "":
		err = fmt.Errorf("%s is not set: %w", keys.SecretEnv, err)
	case errors.Is(err, webhooks.ErrSecret):
		err = fmt.Errorf("%s cannot be used: %w", keys.SecretEnv, err)
	}
	return p, err
}

// webhookPlugins returns a plugin for each entry, or an [*Error].
func (f *File) webhookPlugins() (plugins []plugin.Plugin, _ error) {
	var problems []Problem
	for i, keys := range f.keys.Webhooks {
		p, err := f.webhook(keys)
		if plugins = append(plugins, p); err != nil {
			problems = append(problems, Problem{File: f.path, Key: yamlfile.Index("webhooks", i) + ".secret_env", Message: err.Error()})
		}
	}
	if problems != nil {
		return nil, &Error{Problems: problems}
	}
	return plugins, nil
}
