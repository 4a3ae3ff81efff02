package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/cmd/heddle/internal/starter"
	"github.com/heddle/heddle/config"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Write a commented agent.yaml, and trust its folder",
		Example: "  heddle init -m ollama/qwen3",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, flag := range []string{"workspace", "allow", "deny"} {
				if cmd.Flags().Changed(flag) {
					return usagef("init does not take --%s: set permissions in the file that it writes", flag)
				}
			}
			path := cmp.Or(a.configPath, defaultConfig)
			if err := a.writeTemplate(path); err != nil {
				return err
			}
			// Another name needs -c anyway, and must not vouch for an agent.yaml beside it.
			if filepath.Base(path) == defaultConfig {
				if err := setTrust(filepath.Dir(path), true); err != nil {
					return fmt.Errorf("wrote %s, but cannot trust its folder: %w", path, err)
				}
			}
			a.overrides = config.Overrides{} // they are in the file now
			return a.print(map[string]string{"path": path}, fmt.Sprintf("Wrote %s. Set its model and key, then:\n  %s\n  %s\n",
				path, a.commandLine("check"), a.commandLine("run", "What is in this folder?")))
		},
	}
}

func (a *app) writeTemplate(path string) error {
	text := withModel(starter.AgentFile, a.overrides.Model, a.overrides.BaseURL)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s already exists, and was left as it is", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err == nil && text != starter.AgentFile {
		_, err = config.Load(path, config.Overrides{})
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

var modelLine = regexp.MustCompile(`(?m)^model: \S+$`)

// withModel puts a model and a server, where they are given, in place of the template's.
func withModel(template, model, baseURL string) string {
	return modelLine.ReplaceAllStringFunc(template, func(line string) string {
		if baseURL == "" && model == "" {
			return line
		}
		if baseURL == "" {
			return "model: " + strconv.Quote(model)
		}
		provider, name, _ := strings.Cut(cmp.Or(model, strings.TrimPrefix(line, "model: ")), "/")
		return fmt.Sprintf("model:\n  provider: %q\n  name: %q\n  base_url: %q", provider, name, baseURL)
	})
}
