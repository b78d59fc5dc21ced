package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// spansOf returns what the timeline draws for one task, less its waits for a slot.
func spansOf(timeline, id string) string {
	_, lane, _ := strings.Cut(timeline, `id="lane-`+id)
	lane, _, _ = strings.Cut(lane, "</a>")
	var drawn []string
	for _, match := range regexp.MustCompile(`<rect class="(\w+)"`).FindAllStringSubmatch(lane, -1) {
		if match[1] != "queued" {
			drawn = append(drawn, match[1])
		}
	}
	return strings.Join(slices.Compact(drawn), " ")
}

func TestTheGraphAndTheTimelineOfARetriedPlan(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	WantState(t, w.Run(task.Spec{Name: "plan", Tasks: []task.Spec{
		{ID: "build", Command: "test -e mended"},
		{ID: "ship", Name: "ship", Command: "touch shipped", Needs: []string{"build"}, Verify: "true"},
	}}), task.Failed)
	site := w.UI()
	graph := site.Get("/tasks/plan/graph")
	Contains(t, "the tally", graph, `bad">1 failed</span><span class="status quiet">1 skipped`)
	Contains(t, "a step's label", graph, `<code class="title">ship</code>`)
	Equal(t, "the links to failures", strings.Count(graph, "Show in the graph"), 1)

	w.Write("mended", "")
	w.Errand("retry", "plan").OK()
	WantState(t, w.Wait("plan")[0], task.Succeeded)
	Equal(t, "the second step", spansOf(site.Get("/tasks/plan/timeline"), w.Get("ship").ID),
		"needing working checking")
}

func TestUsageTellsProjectsOfOneNameApartAndTotalsEachDay(t *testing.T) {
	w := NewWorld(t, Setup{})
	for _, dir := range []string{"shop/api", "blog/api"} {
		w.Write(dir+"/.errand/config.toml", "")
		spec := Agent("", scripted.Say("Done."))
		spec.Cwd = dir
		WantState(t, w.Run(spec), task.Succeeded)
	}
	usage := w.UI().Get("/usage?days=7")
	for _, want := range []string{">shop/api<", ">blog/api<", `<span class="figure">2 calls</span>`} {
		Contains(t, "the page", usage, want)
	}
}
