package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets a heap double between two collections. That is too often for a small heap, since each
// collection has a fixed cost. It is too much room for a large one, which here is mostly conversations
// that are cheap to scan. So a heap may grow by heapRoom bytes, within these bounds.
const (
	heapRoom           = 12 << 20
	leastGrowthPercent = 12
	mostGrowthPercent  = 300
)

// paceCollector sets the heap's room now, and again after each collection.
func paceCollector(percent int) {
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(kept)
	size := kept[0].Value.Uint64() + kept[1].Value.Uint64()
	wanted := min(max(int(100*heapRoom/(size+1)), leastGrowthPercent), mostGrowthPercent)
	if wanted != percent {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*int), paceCollector, wanted) // The next collection frees it.
}
