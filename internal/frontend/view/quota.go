package view

import (
	"fmt"
	"math"

	"github.com/errand/errand/task"
)

// lowQuotaPercent is the share of a window below which a view draws attention to it.
const lowQuotaPercent = 20

// QuotaUsed is the used share of a window. It says 100% only of a window that is used up.
func QuotaUsed(q task.Quota) string { return fmt.Sprintf("%.0f%%", math.Floor(q.UsedPercent)) }

// QuotaTone says how close a window is to running out.
func QuotaTone(q task.Quota) Tone {
	switch left := q.LeftPercent(); {
	case left <= 0:
		return Bad
	case left < lowQuotaPercent:
		return Attention
	}
	return Quiet
}
