package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// runExample runs a plan of examples/ in a small project. Each agent tries to
// write a file, and answers with the first word of its prompt. The gate's reviewer wants one repair.
func runExample(t *testing.T, name string) (*World, task.Task) {
	w := NewWorld(t, Setup{Git: true,
		Model: scripted.Options{Respond: func(_ context.Context, request scripted.Request) scripted.Step {
			word := strings.Fields(request.Messages[0].Text)[0]
			opens := len(request.Messages) == 1
			switch {
			case opens && isReview(request) && request.Contains("+mended"):
				return approve(request)
			case opens && isReview(request):
				return reject(request)
			case opens:
				return scripted.Call("write", Args{"path": word + ".txt", "content": "done\n"})
			case strings.Contains(request.Messages[len(request.Messages)-1].Text, "This will not do."):
				return scripted.Call("write", Args{"path": word + ".txt", "content": "mended\n"})
			}
			return scripted.Say("Report of " + word)
		}}})
	for _, dir := range []string{"api", "store", "web"} {
		w.Write(dir+"/code", "")
	}
	w.Write("test.sh", "cat api/Make.txt store/Make.txt web/Make.txt\n")
	w.Write("README.md", "An uncommitted change\n")
	path, err := filepath.Abs(filepath.Join("../examples", name))
	Check(t, err)
	return w, w.Errand("run", "--json", "-f", path).OK().JSON().Task
}

func wantPrompt(w *World, parts ...string) {
	w.T.Helper()
	_, err := w.Model.AwaitRequest(w.Ctx, func(r scripted.Request) bool {
		for _, part := range parts {
			if !r.Contains(part) {
				return false
			}
		}
		return true
	})
	Check(w.T, err)
}

func TestTheFeatureExample(t *testing.T) {
	w, group := runExample(t, "feature.yaml")
	Equal(t, "the output", group.Output, "Report of Build")
	wantPrompt(w, "Check the change against FEATURE.md", "Report of Plan", "+done")
	Equal(t, "the builder's work", w.Read("Build.txt"), "mended\n")
	w.WantNoFile("Plan.txt")
}

func TestTheReviewExample(t *testing.T) {
	w, group := runExample(t, "review.yaml")
	Contains(t, "the output", group.Output, "## verdict\n\nReport of Three")
	wantPrompt(w, "secrets that leak", "+An uncommitted change")
	wantPrompt(w, "Three reviewers", "Report of Look", "Report of Say")
	w.WantNoFile("Look.txt")
}

func TestTheMigrationExample(t *testing.T) {
	w, group := runExample(t, "migrate.yaml")
	WantChanges(t, group, task.ChangesLanded)
	Equal(t, "the files", ToJSON(group.Changes.Files), `["api/Make.txt","store/Make.txt","web/Make.txt"]`)
	Equal(t, "a package's change", w.Read("web/Make.txt"), "done\n")
}

func TestTheWorkflowOfTheReadme(t *testing.T) {
	var mended atomic.Bool
	w := NewWorld(t, Setup{Git: true,
		Model: scripted.Options{Respond: func(_ context.Context, request scripted.Request) scripted.Step {
			file := strings.Fields(request.Messages[0].Text)[1]
			switch {
			case file == "b.js" && !mended.Load():
				return scripted.Say("Blocked: it is too hard.")
			case len(request.Messages) == 1:
				return BashStep("echo '// Documented.' >>" + file)
			}
			return scripted.Say("Done.")
		}}})
	_, script, _ := strings.Cut(w.Read(InRepository("README.md")), "```js\n")
	script, _, _ = strings.Cut(script, "```")
	w.Write(".errand/workflows/document.js", script)
	w.Install("npm", "true")
	w.Sh("echo '// TODO' | tee a.js >b.js; git add .; git commit -qm Start")

	w.Errand("run", "--name", "docs", "--workflow", "document", "--arg", "pattern=TODO").Exits(1)
	mended.Store(true)
	w.Errand("retry", "docs").OK()
	Equal(t, "the files", w.Read("a.js")+w.Read("b.js"), strings.Repeat("// TODO\n// Documented.\n", 2))
}
