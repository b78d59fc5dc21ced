package period

import (
	"testing"
	"time"
)

var now = time.Date(2030, 3, 10, 1, 30, 0, 0, time.FixedZone("east", 10*3600))

func TestBetween(t *testing.T) {
	const layout = "Jan 2 15:04"
	for _, c := range []struct{ since, until, want string }{
		{"today", "Today", "Mar 10 00:00, Mar 11 00:00"},
		{"2030-03-01", "yesterday", "Mar 1 00:00, Mar 10 00:00"},
		{"7d", "90m", "Mar 3 01:30, Mar 10 00:00"},
		{"2030-03-09T08:00:00+10:00", "0s", "Mar 9 08:00, Mar 10 01:30"},
		{"today", "yesterday", "since (today) is after until (yesterday)"},
		{"-1h", "", `"-1h" is not a day such as 2030-01-31 or today, or a time ago such as 12h or 7d`},
	} {
		from, to, err := Between(c.since, c.until, now)
		got := from.Format(layout) + ", " + to.Format(layout)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.since, c.until, got, c.want)
		}
	}
}

func TestSevenDaysIncludeToday(t *testing.T) {
	for value, want := range map[string]string{
		"7d": "2030-03-04", "1d": "2030-03-10", "0d": "2030-03-10", "yesterday": "2030-03-09", "12h": "", "": "",
	} {
		if got, _ := Day(value, now); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}
