package main

import (
	_ "embed"
	"runtime/debug"
	"strings"
)

// release is in the source, so that every way to build knows it.
//
//go:embed VERSION
var release string

// version names the release and, if the build recorded one, the commit.
func version() string {
	var settings []debug.BuildSetting
	if info, ok := debug.ReadBuildInfo(); ok {
		settings = info.Settings
	}
	return describeBuild(strings.TrimSpace(release), settings)
}

func describeBuild(release string, settings []debug.BuildSetting) string {
	var commit, modified string
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = setting.Value[:min(12, len(setting.Value))]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			modified = ", modified"
		}
	}
	if commit == "" {
		return release
	}
	return release + " (commit " + commit + modified + ")"
}
