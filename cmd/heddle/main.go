// Heddle runs tool-using LLM agents that are described in agent.yaml.
//
// Try "heddle demo", which needs no key, and see docs/cli.md for the reference.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // cron schedules name time zones, which a host may lack

	_ "github.com/heddle/heddle/provider/cloud/awsauth" // with these, agent.yaml can use each cloud's credentials
	_ "github.com/heddle/heddle/provider/cloud/azureauth"
	_ "github.com/heddle/heddle/provider/cloud/googleauth"
	"github.com/heddle/heddle/toolkit/shell"
)

func main() {
	shell.Init()
	// Unhandled, writing to a closed pipe would kill the process in the middle of a run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(newApp().execute(context.Background(), os.Args[1:]))
}
