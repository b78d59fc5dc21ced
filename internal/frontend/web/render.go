package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/yuin/goldmark/ast"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// page is what the layout wraps.
type page struct {
	// Template names the file that draws Data, and Section the entry of the menu.
	Template, Section, Title string
	// Follows is the id of the task whose changes the page shows, or "" for all.
	Follows string
	Data    any
}

type builder func(*http.Request) (page, error)

func (s *Server) render(build builder) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		built, err := build(r)
		if err != nil {
			status = statusOf(err)
			built = page{Template: "trouble", Title: http.StatusText(status), Data: view.ErrorText(err)}
		}
		var html strings.Builder
		if err := s.pages[built.Template].Execute(&html, built); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		// Escaping leaves controls and direction marks, which could disguise a command or a diff.
		_, _ = io.WriteString(w, text.Safe(html.String())) // The page has been closed.
	})
}

type templates map[string]*template.Template

// parseTemplates gives each page a copy of the layout and of the shared parts, whose files start with "all-".
func parseTemplates() (templates, error) {
	names, err := fs.Glob(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	pages := templates{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "/all-") }) {
		parsed, err := template.New("all-layout.html").Funcs(functions()).ParseFS(files, "templates/all-*.html", name)
		if err != nil {
			return nil, err
		}
		pages[strings.TrimSuffix(path.Base(name), ".html")] = parsed
	}
	return pages, nil
}

// shownBytes bounds a text on a page. The command line has every text whole.
const shownBytes = 64 << 10

func functions() template.FuncMap {
	return template.FuncMap{
		"status": view.StatusOf, "note": view.Note, "doing": view.Doing, "edits": view.Edits, "offers": view.Offers,
		"inPlaceNote": view.InPlaceNote,
		"tokens":      view.Tokens, "cost": view.CostOrUnknown, "spent": view.Spent, "amount": view.Amount,
		"cachedShare": view.CachedShare,
		"failure":     view.Failure, "failureTitle": view.FailureTitle, "gateFacts": view.GateFacts,
		"count":   text.Count,
		"project": filepath.Base, "blocked": view.Blocked, "dollars": view.Dollars, "step": url.PathEscape,
		"shortCost": view.ShortCost, "quotaUsed": view.QuotaUsed, "quotaTone": view.QuotaTone,
		"clock":    func(at time.Time) string { return view.Clock(at, time.Now()) },
		"markdown": markdown, "pretty": pretty, "ago": ago, "opening": opening,
		"elapsed": func(t task.Task) string { return view.Elapsed(t, time.Now()) },
		"plain":   func(words string) string { return text.Readable(text.Abridge(words, shownBytes)) },
		"when":    func(at time.Time) string { return at.Local().Format("Jan 2, 15:04:05") },
		"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
		"first":   func(n int, names []string) []string { return names[:min(n, len(names))] },
		"plus":    func(a, b int) int { return a + b },
	}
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

// ago is also in app.js, which keeps it current.
func ago(at time.Time) string {
	switch since := time.Since(at); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%dm ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%dh ago", since/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", since/(24*time.Hour))
	}
}
