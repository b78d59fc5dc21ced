package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

// Start an agent, answer its questions and print its result.
func Example() {
	ctx := context.Background()
	printed, err := exec.CommandContext(ctx, "errand", "daemon", "start", "--json").Output()
	if err != nil {
		log.Fatal(err)
	}
	var daemon task.Status
	if err := json.Unmarshal(printed, &daemon); err != nil {
		log.Fatal(err)
	}
	c := client.New(daemon.Socket, client.Options{Dir: "/src/app", Env: os.Environ()})

	started, err := c.Delegate(ctx, task.Spec{Prompt: "Fix the flaky test.", BudgetUSD: 2})
	if err != nil {
		log.Fatal(err)
	}
	for {
		waited, err := c.Wait(ctx, task.WaitRequest{Tasks: []string{started.Task.ID}})
		if err != nil {
			log.Fatal(err)
		}
		if t := waited.Tasks[0]; t.State.Ended() {
			fmt.Println(t.State, t.Output)
			return
		}
		for _, t := range waited.Tasks {
			if t.InputRequest == nil {
				continue
			}
			answer := task.MessageRequest{Task: t.ID, InReplyTo: t.InputRequest.ID, Message: "Use your judgement."}
			if _, err := c.Message(ctx, answer); err != nil {
				log.Fatal(err)
			}
		}
	}
}
