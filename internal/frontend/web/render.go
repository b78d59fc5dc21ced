package web

import (
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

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
	// Still is true of a page that shows nothing of any task.
	Still bool
	Data  any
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

func functions() template.FuncMap {
	return template.FuncMap{
		"status": view.StatusOf, "note": view.Note, "doing": view.Doing, "edits": view.Edits, "offers": view.Offers,
		"inPlaceNote": view.InPlaceNote,
		"tokens":      view.Tokens, "cost": view.CostOrUnknown, "spent": view.Spent, "amount": view.Amount,
		"cachedShare": view.CachedShare,
		"failure":     view.Failure, "failureTitle": view.FailureTitle,
		"count":   text.Count,
		"dollars": view.Dollars, "step": url.PathEscape,
		"shortCost": view.ShortCost, "quotaUsed": view.QuotaUsed, "quotaTone": view.QuotaTone,
		"clock":    func(at time.Time) string { return view.Clock(at, time.Now()) },
		"markdown": markdown, "pretty": pretty, "ago": ago, "opening": opening,
		"elapsed": func(t task.Task) string { return view.Elapsed(t, time.Now()) },
		"when":    func(at time.Time) string { return at.Local().Format("Jan 2, 15:04:05") },
		"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
		"first":   func(n int, names []string) []string { return names[:min(n, len(names))] },
		"plus":    func(a, b int) int { return a + b },

		"plain": plain, "fold": fold, "table": newTable, "rounds": roundsOf, "place": view.PlaceOf,
		"need": view.NeedOf, "waitingSince": view.WaitingSince, "advice": view.Advice, "reason": reasonOf,
		"decisions": allDecisions, "cardDecisions": cardDecisions, "branchFor": view.BranchFor,
		"gateStatus": view.GateStatus, "duration": view.Duration, "shellWord": text.ShellWords,
		"date":     func(at time.Time) string { return view.Date(at, time.Now()) },
		"timeLeft": func(until time.Time) string { return view.Age(time.Until(until)) },
	}
}
