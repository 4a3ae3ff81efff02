package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/sqlite"
)

// Each user has a memory of their own, which the application can search too.
func Example() {
	ctx := context.Background()
	index, err := sqlite.OpenInMemory(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer index.Close()
	options := memory.Options{Index: index, MetaKey: "user"}
	remembering, _ := memory.New(options)
	agent, _ := heddle.New(heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("memory_remember", `{"text": "Deploys happen on Tuesdays."}`)),
			heddletest.Say("Noted."),
		),
		Plugins: []plugin.Plugin{remembering},
	})
	defer agent.Close(ctx)

	meta := map[string]string{"user": "u42"}
	session, _ := agent.Sessions().Create(ctx, heddle.SessionOptions{Meta: meta})
	run, _ := session.Prompt(ctx, heddle.Text("We deploy on Tuesdays."))
	_, _ = run.Wait(ctx)

	space, _ := options.Space(agent.ID(), meta)
	items, _ := index.Find(ctx, space, memory.Query{Text: "deploying"})
	fmt.Println(space.Namespace, items[0].Text)
	// Output: user=u42 Deploys happen on Tuesdays.
}
