package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/heddletest"
)

func Example() {
	ctx := context.Background()
	file, err := config.Load("testdata/agent.yaml", config.Overrides{})
	if err != nil {
		log.Fatal(err)
	}
	runtime, err := file.Open(ctx, config.OpenOptions{
		Customize: func(options *heddle.Options) error {
			options.Model = heddletest.NewModel(heddletest.Say("Hello."))
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close(ctx)

	session, err := runtime.Agent.Sessions().Open(ctx, "s1")
	if err != nil {
		log.Fatal(err)
	}
	run, err := session.Prompt(ctx, heddle.Text("Hi"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait(ctx)
	fmt.Println(file.Name(), result.Text, err)
	// Output: greeter Hello. <nil>
}
