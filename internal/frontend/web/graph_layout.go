package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/errand/errand/task"
)

// The measures of a plan's drawing, in pixels.
const (
	nodeWidth, nodeHeight = 204, 72
	gapAcross, gapDown    = 64, 14
)

// These bound the drawing of a plan in which most steps need most others.
const (
	maxArrows   = 3000
	maxPassages = 20_000
)

// drawing has a plan's steps in columns, each to the right of all that it needs. An arrow that skips
// a column has a place of its own in it, as a step does, so it never runs through one.
type drawing struct {
	Width, Height int
	Nodes         []*node
	// Arrows and Passages are SVG paths. A passage takes a step's arrows past one column.
	Arrows   []string
	Passages string
	Cut      bool
}

type node struct {
	task.Task
	*place
}

// place is the room of a step or a passage in a column.
type place struct {
	X, Y, Width, Height int
	// from lists the places in the column before that lead here.
	from []*place
	// onward is the passage that takes what leaves this place past the next column.
	onward *place
	column int
}

func (p *place) middle() int { return p.Y + p.Height/2 }

func (p *place) isPassage() bool { return p.Height == 0 }

type layout struct {
	drawing
	columns          [][]*place
	arrows, passages int
}

func drawPlan(steps []task.Task) drawing {
	var l layout
	byID := map[string]*node{}
	for _, step := range steps {
		byID[step.ID] = &node{Task: step}
		l.Nodes = append(l.Nodes, byID[step.ID])
	}
	for _, n := range l.Nodes {
		l.add(n, byID)
	}
	for _, column := range l.columns {
		arrange(column)
	}
	l.measure()
	l.connect()
	return l.drawing
}

// add gives a step its column, after all that it needs have theirs.
func (l *layout) add(n *node, byID map[string]*node) {
	if n.place != nil {
		return
	}
	n.place = &place{Height: nodeHeight}
	var needs []*place
	for _, id := range n.Needs {
		if needed := byID[id]; needed != nil {
			l.add(needed, byID)
			needs = append(needs, needed.place)
			n.column = max(n.column, needed.column+1)
		}
	}
	l.put(n.place)
	for _, needed := range needs {
		l.link(needed, n.place)
	}
}

func (l *layout) put(p *place) {
	for len(l.columns) <= p.column {
		l.columns = append(l.columns, nil)
	}
	p.X = p.column * (nodeWidth + gapAcross)
	p.Width = nodeWidth
	l.columns[p.column] = append(l.columns[p.column], p)
}

// link leads an arrow through each column between two steps. All the arrows of one step share their passages.
func (l *layout) link(from, to *place) {
	if l.arrows == maxArrows || l.passages+to.column-from.column > maxPassages {
		l.Cut = true
		return
	}
	l.arrows++
	for ; from.column < to.column-1; from = from.onward {
		if from.onward == nil {
			from.onward = &place{column: from.column + 1, from: []*place{from}}
			l.put(from.onward)
			l.passages++
		}
	}
	to.from = append(to.from, from)
}

// arrange puts each place of a column as near as it can be to the middle of those that lead to it.
func arrange(column []*place) {
	for _, p := range column {
		var sum int
		for _, before := range p.from {
			sum += before.middle()
		}
		p.Y = sum/max(1, len(p.from)) - p.Height/2
	}
	slices.SortStableFunc(column, func(a, b *place) int { return cmp.Compare(a.middle(), b.middle()) })

	var stacks []stack
	for _, p := range column {
		last := stack{places: []*place{p}, height: p.Height + gapDown, topSum: p.Y}
		for len(stacks) > 0 && stacks[len(stacks)-1].bottom() > last.top() {
			last = stacks[len(stacks)-1].above(last)
			stacks = stacks[:len(stacks)-1]
		}
		stacks = append(stacks, last)
	}
	for _, s := range stacks {
		y := s.top()
		for _, p := range s.places {
			p.Y = y
			y += p.Height + gapDown
		}
	}
}

// stack is a run of places that would overlap, and so move together.
type stack struct {
	places []*place
	height int
	// topSum adds up where each of its places would have its top be.
	topSum int
}

func (s stack) top() int    { return s.topSum / len(s.places) }
func (s stack) bottom() int { return s.top() + s.height }

func (s stack) above(lower stack) stack {
	s.topSum += lower.topSum - s.height*len(lower.places)
	s.places = append(s.places, lower.places...)
	s.height += lower.height
	return s
}

// measure moves the drawing's top to zero, and takes its size.
func (l *layout) measure() {
	all := slices.Concat(l.columns...)
	top := math.MaxInt
	for _, p := range all {
		top = min(top, p.Y)
	}
	for _, p := range all {
		p.Y -= top
		l.Width = max(l.Width, p.X+p.Width)
		l.Height = max(l.Height, p.Y+p.Height)
	}
}

func (l *layout) connect() {
	var passages strings.Builder
	for _, p := range slices.Concat(l.columns...) {
		for _, before := range p.from {
			x, bend := before.X+before.Width, before.X+before.Width+gapAcross/2
			curve := fmt.Sprintf("M%d %dC%d %[2]d %[3]d %d %d %[4]d", x, before.middle(), bend, p.middle(), p.X)
			if p.isPassage() {
				fmt.Fprintf(&passages, "%sh%d", curve, p.Width)
			} else {
				l.Arrows = append(l.Arrows, curve)
			}
		}
	}
	l.Passages = passages.String()
}
