package apiserver

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// spareBytes of garbage may pile up beyond what GOGC allows. With few objects stored,
	// the collector would otherwise run after every few dozen writes.
	spareBytes = 64 << 20

	// A period is quiet if less than quietBytes are allocated in it.
	quietPeriod = 5 * time.Second
	quietBytes  = 2 << 20
	// garbageBytes are worth a collection in a quiet period.
	garbageBytes = 4 << 20
)

// tendMemory lets garbage pile up while the server is busy, and gives it back once that is quiet, until ctx ends.
func tendMemory(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	gogc := int(heap[0].Value.Uint64())
	var atLastLook, atLastRelease uint64
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(heap)
		live, allocated := heap[1].Value.Uint64(), heap[2].Value.Uint64()
		if gogc > 0 && live > 0 {
			debug.SetGCPercent(gogc + int(100*spareBytes/live))
		}
		// A large heap is left to the runtime: collecting it costs seconds.
		if live < spareBytes && allocated-atLastLook < quietBytes && allocated-atLastRelease > garbageBytes {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastLook = allocated
	}, quietPeriod)
}
