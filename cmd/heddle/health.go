package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/text/clip"
)

const healthTimeout = 5 * time.Second

func (a *app) healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "health URL",
		Short:   "Ask a server's probe, for a container that has no curl",
		Example: "  heddle health http://127.0.0.1:5314/readyz",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !isWebAddress(args[0]) {
				return usagef("health takes one URL, such as http://127.0.0.1:5314/readyz")
			}
			if err := probe(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"status": "ok"}, "ok\n")
		},
	}
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// probe returns an error unless a GET of the address is answered with 200.
func probe(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status is the verdict
	return fmt.Errorf("the server answered %s: %s", response.Status, clip.Line(string(body), 300))
}
