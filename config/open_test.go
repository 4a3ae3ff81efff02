package config_test

import (
	"testing"

	"github.com/heddle/heddle/config"
)

func TestTemplateOpens(t *testing.T) {
	project(t, nil)
	if id := open(t, load(t, config.Template, config.Overrides{}), config.OpenOptions{}).Agent.ID(); id != "assistant" {
		t.Errorf("id = %q", id)
	}
	file, err := config.Default(".", config.Overrides{Model: "ollama/m"})
	must(t, err)
	open(t, file, config.OpenOptions{ReadOnly: true})
}
