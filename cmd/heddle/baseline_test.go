package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/internal/suite/baseline"
)

func TestThePromisedCommandsAndFlagsAreKept(t *testing.T) {
	var names []string
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		names = append(names, path)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			names = append(names, path+" --"+flag.Name+" takes "+flag.Value.Type())
			if flag.Shorthand != "" {
				names = append(names, path+" -"+flag.Shorthand+" is --"+flag.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	root := newApp().rootCommand()
	root.InitDefaultVersionFlag()
	visit(root)
	for _, name := range chat.Commands() {
		names = append(names, "heddle chat "+name)
	}
	baseline.CheckNames(t, "../../internal/suite/baseline/testdata/cli.txt", names)
}
