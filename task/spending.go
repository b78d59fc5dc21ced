package task

import "strings"

// Dimension is something that spending can be split by.
type Dimension string

// The dimensions of spending.
const (
	ByDay     Dimension = "day" // in the daemon's time zone
	ByModel   Dimension = "model"
	ByAgent   Dimension = "agent"
	ByProject Dimension = "project"
)

// Dimensions lists every dimension.
func Dimensions() []Dimension { return []Dimension{ByDay, ByModel, ByAgent, ByProject} }

// UsageRequest asks what every session's tasks have spent, removed ones too.
type UsageRequest struct {
	// By lists dimensions, with commas between them. Empty is all four.
	By string `json:"by,omitempty"`
	// Since and Until are the first and the last day, in the daemon's time zone: 2030-01-31, today,
	// yesterday, or 7d for the first of the last seven days.
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
}

// Split returns the dimensions that r names.
func (r UsageRequest) Split() (by []Dimension) {
	for name := range strings.FieldsFuncSeq(strings.ToLower(r.By), func(r rune) bool { return r == ',' || r == ' ' }) {
		by = append(by, Dimension(name))
	}
	if by == nil {
		return Dimensions()
	}
	return by
}

// Spending is the usage that has some dimensions in common. The others are absent.
type Spending struct {
	Day     string `json:"day,omitempty"`
	Model   string `json:"model,omitempty"`
	Agent   string `json:"agent,omitempty"`
	Project string `json:"project,omitempty"`
	Usage
	// KnownCostUSD is the part of the cost that is known. Unlike that of a Usage,
	// it is always given: it is all of the cost when CostUSD is set.
	KnownCostUSD float64 `json:"known_cost_usd"`
}

// Field returns the place of a dimension's value, or nil if there is no such dimension.
func (s *Spending) Field(dimension Dimension) *string {
	switch dimension {
	case ByDay:
		return &s.Day
	case ByModel:
		return &s.Model
	case ByAgent:
		return &s.Agent
	case ByProject:
		return &s.Project
	}
	return nil
}

// Add counts more in s.
func (s *Spending) Add(more Spending) {
	s.Usage = s.Plus(more.Usage)
	s.KnownCostUSD += more.KnownCostUSD
}

// UsageReply has one row for each combination, in the order of the dimensions asked for.
type UsageReply struct {
	Rows  []Spending `json:"rows"`
	Total Spending   `json:"total"`
	// Today is the date by the daemon's time zone.
	Today string `json:"today,omitempty"`
	// Quotas has each subscription's windows that have not reset yet, whatever days were asked for.
	Quotas []Quota `json:"quotas,omitempty"`
}
