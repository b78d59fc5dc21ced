package text

import (
	"slices"
	"sync"
)

// Last keeps the end of what is written to it. It is safe for concurrent use.
type Last struct {
	Limit int

	mu   sync.Mutex
	kept []byte
}

func (l *Last) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	room := l.Limit + 1 // The extra byte lets Tail see that the start was cut.
	l.kept = append(l.kept, p[max(0, len(p)-room):]...)
	if len(l.kept) > 2*room {
		l.kept = slices.Delete(l.kept, 0, len(l.kept)-room) // In place, so that a flood makes no garbage.
	}
	return len(p), nil
}

// String is the Tail of all that has been written.
func (l *Last) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Tail(string(l.kept), l.Limit)
}
