package web

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

func TestNoArrowRunsThroughAStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		steps := make([]task.Task, 2+random.IntN(30))
		needs := 0
		for i := range steps {
			steps[i] = task.Task{ID: fmt.Sprint(i), Needs: []string{"not listed"}}
			for _, earlier := range random.Perm(i)[:random.IntN(min(i, 3)+1)] {
				steps[i].Needs = append(steps[i].Needs, fmt.Sprint(earlier))
				needs++
			}
		}
		random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		drawn := drawPlan(steps)
		if len(drawn.Arrows) != needs {
			t.Fatalf("%d arrows are drawn for %d needs", len(drawn.Arrows), needs)
		}
		for _, n := range drawn.Nodes {
			for p := n.place; p != nil; p = p.onward {
				wantRoomOfItsOwn(t, drawn, p)
			}
		}
	}
}

func wantRoomOfItsOwn(t *testing.T, drawn drawing, p *place) {
	t.Helper()
	for _, before := range p.from {
		if before.X+nodeWidth+gapAcross != p.X {
			t.Fatalf("a curve from %+v to %+v does not keep to one gap", before, p)
		}
	}
	for _, n := range drawn.Nodes {
		if n.place != p && n.X == p.X && n.Y <= p.Y+p.Height && p.Y <= n.Y+n.Height {
			t.Fatalf("%+v runs through step %s at %+v", p, n.ID, n.place)
		}
	}
	if p.Y < 0 || p.Y+p.Height > drawn.Height {
		t.Fatalf("%+v is outside a drawing of height %d", p, drawn.Height)
	}
}

func TestTheTimelineTellsWorkFromWaiting(t *testing.T) {
	start := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	var spans []span
	for i, row := range []task.Task{
		{State: task.Queued, StateDetail: "waiting for build"}, {State: task.Queued, StateDetail: task.WaitingForSlot},
		{State: task.Running}, {State: task.Running, Activity: "read"}, {State: task.AwaitingInput},
		{State: task.Running, StateDetail: "waiting for 2 tasks"}, {State: task.Running, Activity: "verify: make"},
	} {
		spans = advance(spans, task.Event{At: start.Add(time.Duration(i) * time.Second), Task: row})
	}
	var got []string
	for _, s := range layOut([]view.Branch{{}}, map[string][]span{"": spans},
		start.Add(10*time.Second)).Lanes[0].Spans {
		got = append(got, fmt.Sprintf("%s %.1f+%.1f", s.Occupation, s.Start, s.Length))
	}
	const want = "needing 0.0+0.1, queued 0.1+0.1, working 0.2+0.2, asking 0.4+0.1, waiting 0.5+0.1, checking 0.6+0.4"
	if got := strings.Join(got, ", "); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
