// Package view is what the command line, the terminal view and the web page have
// in common: how a task reads, which tasks come first, and when to read them again.
package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// lineLimit bounds a task's text where it is shown on one line.
const lineLimit = 200

// StateText is a task's state, with the kind of its failure.
func StateText(t task.Task) string {
	if t.Failing {
		return "running (last firing failed)"
	}
	if t.State != task.Failed || t.Error == nil || t.Skipped() || t.LandedAfterFailure() {
		return t.Standing()
	}
	return fmt.Sprintf("%s (%s)", t.State, t.Error.Kind)
}

// Doing says what an unfinished task does or waits for.
func Doing(t task.Task) string {
	if t.State.Ended() {
		return ""
	}
	return text.Line(text.Joined("; ", advance(t), cmp.Or(t.StateDetail, t.Activity)), lineLimit)
}

// advance says how far a task has come, if it has reported that.
func advance(t task.Task) string {
	switch p := t.Progress; {
	case p == nil:
		return ""
	case t.Kind == task.KindGroup:
		return fmt.Sprintf("%d of %s ended", p.Current, text.Count(p.Total, "task"))
	case t.Kind == task.KindWorkflow && p.Total == 0:
		return p.Label
	case t.Kind == task.KindWorkflow:
		return text.Joined(": ", fmt.Sprintf("%d of %s ended", p.Current, text.Count(p.Total, "call")), p.Label)
	case p.Total > 0:
		return text.Joined(": ", fmt.Sprintf("%d of %d done", p.Current, p.Total), p.Label)
	default:
		return text.Joined(": ", fmt.Sprintf("%d done", p.Current), p.Label)
	}
}

// Elapsed is how long a task's turn has run, or ran.
func Elapsed(t task.Task, now time.Time) string {
	if t.StartedAt.IsZero() {
		return ""
	}
	if !t.FinishedAt.IsZero() {
		now = t.FinishedAt
	}
	return Duration(now.Sub(t.StartedAt))
}

// Duration is a length of time in at most two units.
func Duration(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
}

// Date is a local day and time, with its year in place of the time if that is not this year.
func Date(at, now time.Time) string {
	at = at.Local()
	if at.Year() != now.Local().Year() {
		return at.Format("Jan 2 2006")
	}
	return at.Format("Jan 2 15:04")
}

// Clock is a local time to the minute, with its date unless that is today.
func Clock(at, now time.Time) string {
	at = at.Local()
	if at.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return at.Format("15:04")
	}
	return at.Format("Jan 2 15:04")
}

// Age is a length of time in one unit, rounded down.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Tokens is the sum of every kind of token, or nothing if there are none.
func Tokens(u task.Usage) string {
	if u.Tokens() == 0 {
		return ""
	}
	return Amount(u.Tokens())
}

// Amount shortens a large number.
func Amount(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Cost is a task's cost as far as it is known, or nothing if none of it is.
func Cost(u task.Usage) string {
	switch {
	case isPartial(u):
		return Dollars(u.KnownCostUSD) + " + unknown"
	case u.CostUSD == nil || u.Tokens() == 0 && *u.CostUSD == 0:
		return ""
	}
	return Dollars(*u.CostUSD)
}

// CostOrUnknown is Cost, but tells a cost that is not known from none.
func CostOrUnknown(u task.Usage) string {
	if u.CostUSD == nil && !isPartial(u) && u.Tokens() > 0 {
		return "unknown"
	}
	return Cost(u)
}

// ShortCost is CostOrUnknown for a narrow column, where a plus sign marks a partial cost.
func ShortCost(u task.Usage) string {
	if isPartial(u) {
		return Dollars(u.KnownCostUSD) + "+"
	}
	return CostOrUnknown(u)
}

func isPartial(u task.Usage) bool { return u.CostUSD == nil && u.KnownCostUSD > 0 }

// Dollars never rounds a small amount to nothing.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.00995 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// Spent is the cost of a row of the ledger, as far as it is known.
func Spent(s task.Spending) string {
	switch {
	case s.CostUSD != nil || s.Usage == task.Usage{}:
		return Dollars(s.KnownCostUSD)
	case s.KnownCostUSD > 0:
		return Dollars(s.KnownCostUSD) + " + unknown"
	}
	return "unknown"
}

// Spending is a task's steps, tokens and cost, as far as it has any.
func Spending(u task.Usage) string {
	var steps, counted string
	if u.Steps > 0 {
		steps = text.Count(u.Steps, "step")
	}
	if u.Tokens() > 0 {
		counted = Tokens(u) + " tokens"
	}
	return text.Joined(", ", steps, counted, Cost(u))
}

// CachedShare is the share of all input that was read from a provider's cache. It is never rounded up to the whole.
func CachedShare(s task.Spending) string {
	input := s.InputTokens + s.CacheReadTokens + s.CacheWriteTokens
	if input == 0 {
		return "-"
	}
	return fmt.Sprintf("%d%%", s.CacheReadTokens*100/input)
}
