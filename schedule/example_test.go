package schedule_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/heddle/heddle/schedule"
)

// A schedule on its own. An agent makes one whose Run reaches its plugins and sessions.
func Example() {
	ctx := context.Background()
	ran := make(chan string)
	jobs := schedule.New(schedule.Config{Run: func(_ context.Context, spec schedule.Spec, _ string) error {
		ran <- fmt.Sprintf("%s.%s %s", spec.Plugin, spec.Action, spec.Payload)
		return nil
	}})
	defer jobs.Close(ctx)

	_, err := jobs.Add(ctx, schedule.Spec{
		Plugin: "mail", Action: "send", Payload: []byte(`{"to":"ops"}`),
		Delay: schedule.Duration(10 * time.Millisecond),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-ran)
	// Output: mail.send {"to":"ops"}
}
