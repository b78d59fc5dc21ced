package task

import "slices"

// Access is how much a task may change. The levels are ordered, and a child
// never has more than its parent.
type Access string

// The access levels, from least to most.
const (
	AccessRead  Access = "read"  // no change to the workspace
	AccessAsk   Access = "ask"   // each change or command needs approval
	AccessWrite Access = "write" // changes inside the workspace
	AccessFull  Access = "full"  // no sandbox
)

// AccessLevels lists every level, from least to most.
func AccessLevels() []Access { return []Access{AccessRead, AccessAsk, AccessWrite, AccessFull} }

// Exceeds reports whether a allows more than limit does.
func (a Access) Exceeds(limit Access) bool {
	return slices.Index(AccessLevels(), a) > slices.Index(AccessLevels(), limit)
}

// AtMost returns the lesser of a and limit.
func (a Access) AtMost(limit Access) Access {
	if a.Exceeds(limit) {
		return limit
	}
	return a
}
