// Package period reads the times that people give to --since and --until.
package period

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/internal/support/text"
)

// Between returns the first moment of a period, and the first after it. Each bound is a day, a time in
// RFC 3339 or a time before now, and gives a zero time if it is empty. Days are those of now's zone.
func Between(since, until string, now time.Time) (from, to time.Time, err error) {
	if since != "" {
		if from, _, err = span(since, now); err != nil {
			return from, to, err
		}
	}
	if until != "" {
		if _, to, err = span(until, now); err != nil {
			return from, to, err
		}
		if !from.Before(to) {
			return from, to, fmt.Errorf("since (%s) is after until (%s)", since, until)
		}
	}
	return from, to, nil
}

func span(value string, now time.Time) (from, to time.Time, err error) {
	if day, named := namedDay(value, now); named {
		return day, day.AddDate(0, 0, 1), nil
	}
	if at, err := time.Parse(time.RFC3339, value); err == nil {
		return at, at, nil
	}
	if days, counted := dayCount(value); counted {
		return now.AddDate(0, 0, -days), now.AddDate(0, 0, -days), nil
	}
	ago, err := time.ParseDuration(value)
	if err != nil || ago < 0 {
		return from, to, fmt.Errorf("%q is not a day such as 2030-01-31 or today, or a time ago such as 12h or 7d",
			text.Clip(value, 40))
	}
	return now.Add(-ago), now.Add(-ago), nil
}

// Day returns a day as 2006-01-02. "7d" is the first of the last seven days, of which today is one.
func Day(value string, now time.Time) (string, error) {
	if value == "" {
		return "", nil
	}
	if days, counted := dayCount(value); counted {
		return now.AddDate(0, 0, -max(0, days-1)).Format(time.DateOnly), nil
	}
	day, named := namedDay(value, now)
	if !named {
		return "", fmt.Errorf("%q is not a day such as 2030-01-31, today or 7d", text.Clip(value, 40))
	}
	return day.Format(time.DateOnly), nil
}

// namedDay returns the start of a day that is given by its date or its name.
func namedDay(value string, now time.Time) (time.Time, bool) {
	year, month, day := now.Date()
	switch strings.ToLower(value) {
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), true
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), true
	}
	start, err := time.ParseInLocation(time.DateOnly, value, now.Location())
	return start, err == nil
}

func dayCount(value string) (int, bool) {
	digits, found := strings.CutSuffix(value, "d")
	days, err := strconv.ParseUint(digits, 10, 18) // That is over 700 years.
	return int(days), found && err == nil
}
