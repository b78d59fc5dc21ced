//go:build programs && linux

package chaos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// check is in every verify command. It fails if the files of workFolder make one claim twice.
const check = `set -- ` + workFolder + `/*; test ! -e "$1" || awk '/^claim:/ && seen[$0]++ { exit 1 }' "$@"`

func (j *job) claim() string { return "claim:" + j.Name }

// claimingEdit is edit, after it has made the job's claim that many times.
func (j *job) claimingEdit(part string, times int) string {
	return fmt.Sprintf("mkdir -p %s && printf '%s' >%s && %s",
		workFolder, strings.Repeat(j.claim()+`\n`, times), j.file(part), j.edit(part))
}

// The steps of a batch. The bad one fails the check, and the two rivals pass it only one without the other.
const goodStep, badStep, rivalStep = "good", "bad", "rival"

// playBatch has five results reach the landing queue at about the same time, behind a slow check.
func playBatch(j *job) {
	step := func(part string, claims int) task.Spec {
		return task.Spec{Name: j.part(part), Command: j.claimingEdit(part, claims), Verify: "sleep 0.3; " + check}
	}
	j.start(task.Spec{Isolated: new(false), Tasks: []task.Spec{
		step(goodStep+"1", 0), step(rivalStep+"1", 1), step(goodStep+"2", 0), step(badStep, 2), step(rivalStep+"2", 1),
	}})
}

// playOutdatedCheck has the user make the worker's claim too, after the check has passed and before it ends.
func playOutdatedCheck(j *job) {
	j.overtake(func(pause string) task.Spec {
		return task.Spec{Command: j.claimingEdit("", 1), Verify: check + " && " + pause}
	}, j.file("user"), j.claim()+"\n")
}

const reviewRounds = 3

// reviewed is an agent that makes one edit in each round, and a reviewer that wants some number of them.
func (j *job) reviewed(wanted int) task.Spec {
	spec := j.agent("", scripted.Forever(BashStep(j.edit("")), scripted.Say(finalText)))
	spec.Review = &task.Spec{Model: j.model(), Prompt: fmt.Sprintf("It takes %d edits.", wanted)}
	spec.Rounds = reviewRounds
	spec.Verify = oneOf(j.random, "", check)
	return spec
}

var (
	wantedEdits = regexp.MustCompile(`It takes (\d+) edits\.`)
	addedMark   = regexp.MustCompile(`(?m)^\+(mark:\S+)$`)
)

func isReview(request scripted.Request) bool {
	return strings.HasPrefix(request.Messages[0].Text, "Decide whether a change may be merged")
}

// review is the model of a reviewer. Its answer lists the marks that it was shown.
func review(request scripted.Request) scripted.Step {
	prompt := request.Messages[0].Text
	var marks []string
	for _, match := range addedMark.FindAllStringSubmatch(prompt, -1) {
		marks = append(marks, match[1])
	}
	wanted, _ := strconv.Atoi(wantedEdits.FindStringSubmatch(prompt)[1]) // It is digits.
	verdict := task.Verdict{Approved: len(marks) >= wanted, Findings: []task.Finding{}}
	if !verdict.Approved {
		verdict.Findings = []task.Finding{{Text: finding(len(marks))}}
	}
	answer := scripted.Say(finalText + " " + strings.Join(marks, " "))
	switch len(request.Messages) / 2 {
	case 0:
		return BashStep("sleep 0.2")
	case 1:
		return scripted.Together(answer, scripted.Call("report_result", Args{"result": verdict}))
	}
	return answer
}

func finding(edits int) string { return fmt.Sprintf("The %d edits are too few.", edits) }
