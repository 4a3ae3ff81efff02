package schedule_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

// A job runs a plugin's action after a delay.
func Example() {
	type mail struct {
		To string `json:"to"`
	}
	sent := make(chan string)
	send := plugin.NewAction("send", "Send the report.", func(_ context.Context, m mail) (string, error) {
		sent <- m.To
		return "sent", nil
	})

	ctx := context.Background()
	agent, err := heddle.New(heddle.Options{Plugins: []plugin.Plugin{{Name: "mail", Actions: []plugin.Action{send}}}})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close(ctx)

	job, err := agent.Schedule().Add(ctx, schedule.Spec{
		Plugin: "mail", Action: "send", Payload: []byte(`{"to":"ops"}`),
		Delay: schedule.Duration(10 * time.Millisecond),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.State)
	fmt.Println("sent to", <-sent)
	// Output:
	// pending
	// sent to ops
}
