//go:build programs

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/client"
	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// pageTimeout leaves time to take pictures.
const pageTimeout = 5 * time.Minute

func TestSmokePage(t *testing.T) {
	w := newMorning(t)
	browser := w.Browser()
	browser.Play("visitViews", nil)
	browser.Play("clearTheInbox", nil)
	Contains(t, "the landed file", w.Read("auth/session.go"), "clock.Now().Before(s.expires)")
}

const (
	morningPrices = `[models."acme/large"]
input_usd_per_mtok = 3
output_usd_per_mtok = 15
[models."acme/small"]
input_usd_per_mtok = 0.8
output_usd_per_mtok = 4
`
	sessionSource = `package auth

import "time"

// Session is a signed-in user.
type Session struct {
	user    string
	expires time.Time
}

// Valid reports whether the session may still be used.
func (s Session) Valid() bool {
	return time.Now().Before(s.expires)
}
`
	loginReport = "`TestLogin` failed whenever the second changed between signing in and checking the session.\n\n" +
		"## What changed\n\n- `Session.Valid` reads the time from a **clock** that a test can stop.\n" +
		"- The test no longer sleeps.\n\n" +
		"| Runs | Failures before | After |\n|---|--:|--:|\n| 500 | 11 | 0 |\n\n```sh\n" +
		"go test -count 500 -run TestLogin ./auth\n```"
)

// morningRoles maps a part of a prompt to what the model does for it.
func morningRoles() map[string][]scripted.Step {
	say, call := scripted.Say, scripted.Call
	read, grep := call("read", Args{"path": "auth/session.go"}), call("grep", Args{"pattern": "time.Now"})
	return map[string][]scripted.Step{
		"Fix the flaky": {
			scripted.Together(say("I will look for anything that depends on the time."), grep), read,
			call("edit", Args{"path": "auth/session.go", "old": "time.Now().Before", "new": "clock.Now().Before"}),
			call("write", Args{
				"path": "auth/clock.go",
				"content": "package auth\n\nimport \"time\"\n\n// clock is replaced in tests.\n" +
					"var clock = struct{ Now func() time.Time }{time.Now}\n",
			}),
			call("report_result", Args{"result": Args{"runs": 500, "failures": 0}, "artifacts": []Args{
				{"name": "clock.go", "path": "auth/clock.go"},
			}}),
			say(loginReport),
		},
		"Migrate billing": {
			read,
			call("ask_parent", Args{
				"question": "The v2 API renames `invoice_id` to `id`, and two webhooks still send the old name. " +
					"**Accept both**, or migrate the webhooks too?",
			}),
			say("Both names work."),
		},
		"Build the export": {
			call("team_board", Args{"action": "add", "subject": "Stream orders as CSV"}), ClaimStep("1"),
			CompleteStep("1"),
			call("team_board", Args{
				"action": "add", "subject": "Add the download button", "blocked_by": []string{"1"},
			}), ClaimStep("2"),
			call("team_board", Args{"action": "add", "subject": "Document the export", "blocked_by": []string{"2"}}),
			MailStep("lead", "`GET /orders.csv` streams 100,000 orders. The button is next."),
			say("The route is done."),
		},
		"Upgrade the": {call("bash", Args{"command": "echo 'pgx v5.13.0' >> deps.txt"}), say("Upgraded.")},
		"Review the":  {grep, read, say("No faults found.")},
		"Collect the": {grep, say("Fourteen changes.")},
		"Write the": {
			read, call("report_progress", Args{"current": 9, "total": 14, "label": "entries"}),
			scripted.Hold("for ever"),
		},
		"Fix the typos": {
			call("edit", Args{"path": "README.md", "old": "A project", "new": "Storefront"}), say("Fixed three typos."),
		},
	}
}

func respondInTheMorning(ctx context.Context, request scripted.Request) scripted.Step {
	request.Messages = slices.Clone(request.Messages)
	first := &request.Messages[0]
	for prompt, steps := range morningRoles() {
		if strings.Contains(first.Text, prompt) {
			first.Text += "\n" + scripted.Script(steps...)
		}
	}
	if Pictures != "" { // A picture's tasks should have taken some time.
		select {
		case <-time.After(time.Duration(2+len(first.Text)%3) * time.Second):
		case <-ctx.Done():
		}
	}
	step := scripted.Follow(request)
	step.Usage = &scripted.Usage{Input: 9000*len(request.Messages) + 20*len(first.Text), Output: 1400}
	return step
}

// newMorning is what somebody finds who left agents at work overnight.
func newMorning(t *testing.T) *World {
	w := NewWorld(t, Setup{
		Git: true, Settings: morningPrices, Model: scripted.Options{Respond: respondInTheMorning},
		Timeout: pageTimeout,
	})
	storefront := filepath.Join(filepath.Dir(w.Project), "storefront")
	Check(t, os.Rename(w.Project, storefront))
	w.Project = storefront
	w.Client = client.New(w.Daemon().Socket, client.Options{Dir: w.Project, Env: w.Env, Start: w.StartDaemon})
	w.Write("auth/session.go", sessionSource)
	bookEarlierDays(w)
	for _, spec := range []task.Spec{
		{Name: "typos", Prompt: "Fix the typos in the README", Model: "acme/small", Isolated: new(true)},
		{
			Name: "nightly", Description: "Run the nightly import",
			Command: "printf 'reading orders.csv\\nline 4012: missing currency\\n'; exit 1",
		},
		{Name: "billing", Prompt: "Migrate billing to the v2 API"},
		{Name: "driver", Prompt: "Upgrade the database driver", Access: task.AccessAsk},
		{Name: "flaky-login", Prompt: "Fix the flaky login test", Land: task.LandManual, Verify: "true"},
		{Name: "release", Description: "Prepare release 2.4", Access: task.AccessRead, Tasks: []task.Spec{
			{ID: "changes", Prompt: "Collect the merged changes", Agent: "explorer", Model: "acme/small"},
			{ID: "review", Prompt: "Review the auth package", Agent: "reviewer"},
			{ID: "notes", Name: "notes", Prompt: "Write the release notes", Needs: []string{"changes"}},
			{ID: "tag", Description: "Tag and publish", Command: "true", Needs: []string{"notes", "review"}},
		}},
	} {
		w.Start(spec)
	}
	_, err := w.Client.CreateTeam(w.Ctx,
		task.TeamSpec{Name: "export", Description: "Add CSV export", Members: []task.Spec{
			{Name: "api", Prompt: "Build the export route", Model: "acme/small", Isolated: new(false)},
		}})
	Check(t, err)
	w.AwaitState("api", task.Succeeded)
	for _, name := range []string{"typos", "nightly", "flaky-login"} {
		w.Await(name, func(row task.Task) bool { return row.State.Ended() })
	}
	w.AwaitState("billing", task.AwaitingInput)
	w.AwaitState("driver", task.AwaitingInput)
	w.Await("notes", func(row task.Task) bool { return row.Progress != nil })
	return w
}

// bookEarlierDays gives the chart a past. The daemon has not started yet.
func bookEarlierDays(w *World) {
	stored, err := store.Open(w.Ctx, filepath.Join(w.Home, "errand.db"))
	Check(w.T, err)
	Check(w.T, stored.Update(w.Ctx, func(tx record.Tx) error {
		for ago := 1; ago < 30; ago++ {
			for i, model := range []string{"acme/large", "acme/small", "local/coder"} {
				calls := (ago*ago*7 + i*11) % 23 * (3 - i)
				spent := task.Spending{
					Day: time.Now().AddDate(0, 0, -ago).Format(time.DateOnly), Model: model,
					Agent:   []string{"worker", "explorer", "reviewer"}[(ago+i)%3],
					Project: []string{w.Project, "/src/billing"}[ago%3/2],
					Usage: task.Usage{
						Steps: calls, InputTokens: int64(calls) * 9000, CacheReadTokens: int64(calls) * 21000,
					},
				}
				if i < 2 {
					spent.CostUSD = new(float64(calls) * 0.04 / float64(1+i))
				}
				tx.Book(spent)
			}
		}
		return nil
	}))
	Check(w.T, stored.Close())
}
