package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// colours is how many series the style sheet tells apart. The last serves all the rest.
const colours = 6

var (
	periods = []int{7, 30, 90}
	splits  = []task.Dimension{task.ByModel, task.ByProject, task.ByAgent}
)

type usagePage struct {
	Days    int
	By      task.Dimension
	Periods []int
	Total   task.Spending
	Quotas  []task.Quota
	// InTokens is true if no cost is known, so that the chart counts tokens.
	InTokens bool
	Blocks   []block
	Legend   []share
	// Scale labels the chart from its top down, and Dates from left to right.
	Scale, Dates []string
	Tables       []shareTable
	// Daily has each day that had a model call, newest first.
	Daily []dayTotal

	projects view.ProjectNames
}

// dayTotal is all that one day has spent. X and Y are the middle of its bar's top, as shares of the chart.
type dayTotal struct {
	task.Spending
	Label string
	X, Y  float64
}

// LabelsBars reports whether the bars are wide enough to bear their totals.
func (u *usagePage) LabelsBars() bool { return u.Days == periods[0] }

// block is one day's spending on one series. Its measures are shares of the chart.
type block struct {
	share
	Day                 string
	X, Y, Width, Height float64
}

type share struct {
	task.Spending
	Name, Label string
	Colour      int
	// Part is its size beside the largest.
	Part float64
}

type shareTable struct {
	By     task.Dimension
	Shares []share
}

func (s *Server) usage(r *http.Request) (page, error) {
	data := usagePage{Days: 30, By: task.ByModel, Periods: periods}
	if days := number(r, "days"); slices.Contains(periods, days) {
		data.Days = days
	}
	if by := task.Dimension(r.FormValue("by")); slices.Contains(splits, by) {
		data.By = by
	}
	spent, err := s.source.Reader.Usage(r.Context(), task.UsageRequest{Since: fmt.Sprint(data.Days, "d")})
	if err != nil {
		return page{}, err
	}
	today, err := time.Parse(time.DateOnly, spent.Today)
	if err != nil {
		return page{}, fmt.Errorf("read the daemon's date: %w", err)
	}
	var roots []string
	for _, row := range spent.Rows {
		roots = append(roots, row.Project)
	}
	data.projects = view.NameProjects(roots)
	data.Total = spent.Total
	data.Quotas = spent.Quotas
	data.InTokens = spent.Total.KnownCostUSD == 0
	for _, by := range splits {
		data.Tables = append(data.Tables, shareTable{by, data.shares(by, spent.Rows)})
	}
	data.Legend = data.shares(data.By, spent.Rows)
	data.chart(today.AddDate(0, 0, 1-data.Days), spent.Rows)
	return page{Template: "usage", Section: "usage", Title: "Usage", Data: &data}, nil
}

func (u *usagePage) measure(s task.Spending) float64 {
	if u.InTokens {
		return float64(s.Tokens())
	}
	return s.KnownCostUSD
}

// shares sums rows by one dimension, largest first.
func (u *usagePage) shares(by task.Dimension, rows []task.Spending) (shares []share) {
	places := map[string]int{}
	for _, row := range rows {
		name := *row.Field(by)
		if _, seen := places[name]; !seen {
			places[name] = len(shares)
			shares = append(shares, share{Name: name, Label: name})
		}
		shares[places[name]].Add(row)
	}
	slices.SortStableFunc(shares, func(a, b share) int {
		return cmp.Compare(u.measure(b.Spending), u.measure(a.Spending))
	})
	for i := range shares {
		s := &shares[i]
		s.Colour = min(i, colours-1)
		if u.measure(s.Spending) > 0 {
			s.Part = u.measure(s.Spending) / u.measure(shares[0].Spending)
		}
		if by == task.ByProject {
			s.Label = u.projects[s.Name]
		}
	}
	return shares
}

func (u *usagePage) chart(first time.Time, rows []task.Spending) {
	byDay := map[string][]task.Spending{}
	for _, row := range rows {
		byDay[row.Day] = append(byDay[row.Day], row)
	}
	var tallest float64
	dayWidth := 1 / float64(u.Days)
	for i := range u.Days {
		day := first.AddDate(0, 0, i)
		if i == 0 || i == u.Days/2 || i == u.Days-1 {
			u.Dates = append(u.Dates, day.Format("Jan 2"))
		}
		var stacked float64
		own := u.shares(u.By, byDay[day.Format(time.DateOnly)])
		for _, series := range u.Legend {
			if at := slices.IndexFunc(own, func(s share) bool { return s.Name == series.Name }); at >= 0 {
				series.Spending = own[at].Spending
				stacked += u.measure(series.Spending)
				u.Blocks = append(u.Blocks, block{
					series, day.Format("Jan 2"), (float64(i) + 0.15) * dayWidth, stacked, 0.7 * dayWidth,
					u.measure(series.Spending),
				})
			}
		}
		tallest = max(tallest, stacked)
		if len(own) > 0 {
			total := dayTotal{Label: day.Format("Mon, Jan 2"), X: (float64(i) + 0.5) * dayWidth, Y: stacked}
			for _, series := range own {
				total.Add(series.Spending)
			}
			u.Daily = slices.Insert(u.Daily, 0, total)
		}
	}
	u.scaleTo(roundUp(tallest))
}

// scaleTo turns the chart's amounts into shares of its height.
func (u *usagePage) scaleTo(top float64) {
	for i := range u.Daily {
		u.Daily[i].Y = 1 - u.Daily[i].Y/top
	}
	for i := range u.Blocks {
		u.Blocks[i].Y = 1 - u.Blocks[i].Y/top
		u.Blocks[i].Height /= top
	}
	for _, mark := range []float64{top, top / 2, 0} {
		if u.InTokens {
			u.Scale = append(u.Scale, view.Amount(int64(mark)))
		} else {
			u.Scale = append(u.Scale, view.Dollars(mark))
		}
	}
}

// roundUp returns a round number, with a round half, that is no less than value.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 1
	}
	unit := 2 * math.Pow(10, math.Floor(math.Log10(value/2)))
	return unit * math.Ceil(value/unit)
}
