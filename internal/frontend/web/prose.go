package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/yuin/goldmark/ast"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
)

// shownBytes bounds a text on a page. The command line has every text whole.
const shownBytes = 64 << 10

// A text that is longer than either of these is folded.
const (
	unfoldedLines = 6
	unfoldedBytes = 600
)

func plain(words string) string { return text.Readable(text.Abridge(words, shownBytes)) }

// folded is a text that may be too long to show at once. Opening is then its start.
type folded struct{ ID, Opening, Whole string }

func fold(id, words string) folded {
	f := folded{ID: id, Whole: plain(strings.TrimSpace(words))}
	lines := strings.SplitN(f.Whole, "\n", unfoldedLines+1)
	start := text.Head(strings.Join(lines[:min(len(lines), unfoldedLines)], "\n"), unfoldedBytes)
	if start != f.Whole {
		f.Opening = start
	}
	return f
}

// markdown renders a model's text. An image becomes a link, so that nothing is fetched unasked.
func markdown(words string) (template.HTML, error) {
	document, source := view.ParseMarkdown(words)
	var images []*ast.Image
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // This visitor cannot fail.
		if image, is := node.(*ast.Image); is && entering {
			images = append(images, image)
		}
		return ast.WalkContinue, nil
	})
	for _, image := range images {
		link := ast.NewLink()
		link.Destination = image.Destination
		link.AppendChild(link, ast.NewString([]byte("image: ")))
		for image.HasChildren() {
			link.AppendChild(link, image.FirstChild())
		}
		image.Parent().ReplaceChild(image.Parent(), image, link)
	}
	var html bytes.Buffer
	err := view.Markdown().Renderer().Render(&html, source, document)
	return template.HTML(html.String()), err
}

// opening is the first paragraph of a text.
func opening(words string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(words), "\n\n")
	return text.Clip(first, 400)
}

// pretty indents JSON, and leaves anything else as it is.
func pretty(value any) string {
	raw := fmt.Sprintf("%s", value)
	var indented bytes.Buffer
	if len(raw) > shownBytes || strings.Count(raw, "[")+strings.Count(raw, "{") > 500 ||
		json.Indent(&indented, []byte(raw), "", "  ") != nil {
		return raw
	}
	return indented.String()
}

// ago is also in clocks.js, which keeps it current.
func ago(at time.Time) string {
	if time.Since(at) < time.Minute {
		return "just now"
	}
	return view.Age(time.Since(at)) + " ago"
}
