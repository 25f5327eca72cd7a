package apiserver

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// A heap above smallHeapBytes is left to the runtime, because collecting it costs up to seconds.
	smallHeapBytes = 64 << 20

	// A period is idle if less than idleBytes are allocated in it.
	idlePeriod = 5 * time.Second
	idleBytes  = 2 << 20
	// garbageBytes is the least garbage that triggers a collection in an idle period.
	garbageBytes = 4 << 20
)

// releaseIdleMemory returns memory to the OS when the server is idle, which the runtime takes minutes to do.
func releaseIdleMemory(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var atLastCheck, atLastRelease uint64
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(heap)
		live, allocated := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		if live < smallHeapBytes && allocated-atLastCheck < idleBytes && allocated-atLastRelease > garbageBytes {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastCheck = allocated
	}, idlePeriod)
}
