package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/cmd/heddle/internal/trust"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Allow this folder's agent.yaml and .env to be used without -c",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			folder, err := os.Getwd()
			if err == nil {
				err = setTrust(folder, !revoke)
			}
			if err != nil {
				return err
			}
			text := folder + " is trusted\n"
			if revoke {
				text = folder + " is not trusted\n"
			}
			return a.print(struct {
				Folder  string `json:"folder"`
				Trusted bool   `json:"trusted"`
			}{folder, !revoke}, text)
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "withdraw the trust")
	return cmd
}

func trustList() (trust.List, error) {
	home, err := config.Home()
	return trust.List(filepath.Join(home, "trusted")), err
}

func setTrust(folder string, trusted bool) error {
	list, err := trustList()
	if err != nil {
		return err
	}
	if trusted {
		return list.Add(folder)
	}
	return list.Remove(folder)
}

func isTrusted(folder string) (bool, error) {
	list, err := trustList()
	if err != nil {
		return false, err
	}
	return list.Has(folder)
}

// requireTrust passes if the current folder is trusted, or the user now says that it is.
func (a *app) requireTrust() error {
	if trusted, err := isTrusted("."); trusted || err != nil {
		return err
	}
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	if !a.neverAsk && terminal.Is(a.stdin) && terminal.Is(a.stderr.file) {
		fmt.Fprintf(a.stderr, "%s\ncan run programs as you, and send your keys and files to any server.\nTrust this folder from now on? [y/N] ",
			a.style.Bold(terminal.Safe(filepath.Join(folder, defaultConfig))))
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
			return setTrust(folder, true)
		}
	}
	return api.Errorf(codeUntrusted,
		`%s is not a trusted folder, and its agent.yaml can run programs: read the file, then run "heddle trust" or pass -c agent.yaml`, folder)
}
