package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heddle/heddle/cmd/heddle/internal/chat"
)

func TestTheReferenceHasEveryCommandAndFlagAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := map[string]string{}
	for section := range strings.SplitSeq(strings.ReplaceAll(string(page), "\r\n", "\n"), "\n## ") {
		title, text, _ := strings.Cut(section, "\n")
		sections[title] = text
	}
	expect := func(section, name string) {
		if !regexp.MustCompile("`" + name + "[` ]").MatchString(sections[section]) {
			t.Errorf("the section %q of docs/cli.md lacks `%s`", section, name)
		}
	}
	known := map[string]bool{"--help": true, "--version": true}
	var visit func(section string, cmd *cobra.Command)
	visit = func(section string, cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			known["--"+flag.Name] = true
			if expect(section, "--"+flag.Name); flag.Shorthand != "" {
				expect(section, "-"+flag.Shorthand)
			}
		})
		if cmd.HasParent() && !cmd.HasSubCommands() {
			expect(section, cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			switch {
			case sub.Hidden, sub.Name() == "completion":
			case cmd.HasParent():
				visit(section, sub)
			default:
				visit(sub.CommandPath(), sub)
			}
		}
	}
	visit("Global flags", newApp().rootCommand())
	for _, name := range chat.Commands() {
		expect("heddle chat", name)
	}
	for _, flag := range regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(string(page), -1) {
		if !known[flag] {
			t.Errorf("docs/cli.md has %s, which no command has", flag)
		}
	}
}
