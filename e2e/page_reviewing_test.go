//go:build programs

package e2e

import (
	"fmt"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func rejectWithSevenFindings(scripted.Request) scripted.Step {
	var findings []Args
	for line := 1; line <= 7; line++ {
		findings = append(findings, Args{"path": "code", "line": line, "text": fmt.Sprintf("Finding %d.", line)})
	}
	return scripted.Call("report_result", Args{"result": Args{"approved": false, "findings": findings}})
}

func TestSmokePageFinishesAReview(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Model: withReviewer(rejectWithSevenFindings), Timeout: pageTimeout})
	w.Write("check.sh", checkScript)
	w.Write("code", "faulty\n")
	browser := w.Browser()

	rejected := reviewed(verified(editor("rejected", "echo fixed >code; echo '# tidy' >>check.sh")))
	rejected.Description = "Fix the code"
	rejected.Rounds = 1
	w.Run(rejected)
	browser.Play("readTheGateAndLandUnchecked", nil)
	Equal(t, "the landed file", w.Read("code"), "fixed\n")

	author := editor("author",
		`echo Another >README.md; printf 'one\ntwo\n' >a.txt; touch $(seq -f empty%g 100); echo last >z.txt`,
		"touch later.txt")
	author.Description = "Count things"
	author.Land = task.LandManual
	w.Run(author)
	readme := w.Read("README.md")
	browser.Play("commentAcrossFiles", Cues{
		"an event": func() {
			w.Write("README.md", "Mine\n")
			w.Errand("land", "author").Exits(1)
		},
		"mend the conflict": func() { w.Write("README.md", readme) },
	})
	Contains(t, "the agent's conversation", w.TranscriptOf("author"), "Nearly.\n\nComments on your edits:\n\n"+
		"README.md:1 (a line that you removed)\n\n    "+readme+"\nKeep this\n\n"+
		"a.txt:2\n\n    two\n\nNot 2\n\nz.txt:1\n\n    last\n\nToo far")
	browser.Play("landOnABranch", nil)
	Contains(t, "the branch's commit", w.Git("log", "-1", "topic"), "Count to two")

	clash := editor("clash", "echo theirs >README.md", "echo both >README.md")
	clash.Description = "Reword the README"
	clash.Land = task.LandManual
	w.Run(clash)
	w.Write("README.md", "mine\n")
	browser.Play("meetAConflict", Cues{"await the turn": func() {
		WantChanges(t, w.Wait("clash")[0], task.ChangesHeld)
		Equal(t, "the resolved file", w.Sh("cat "+w.Worktree("clash")+"/README.md"), "both")
	}})
	Equal(t, "whether its edits wait", w.Get("clash").Changes.State.Waits(), false)
	Equal(t, "the user's file", w.Read("README.md"), "mine\n")
}
