package apiserver

import (
	"net/http"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

const (
	// batchInterval is the least time between two flushes of a watch, and so the most that an event is delayed.
	batchInterval = 50 * time.Millisecond
	// maxBatchBytes are written without waiting, so that a slow client still blocks its watch.
	maxBatchBytes = 128 << 10
)

// batchWatchEvents sends the events of a burst together. Each flush costs more CPU than encoding an event, here and in kube-apiserver.
// The first event after a pause is sent at once, and so is every event for this process's own controllers.
func batchWatchEvents(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, _ := request.RequestInfoFrom(r.Context()); info.Verb != "watch" || genericregistry.IsLoopbackRequest(r.Context()) {
			next.ServeHTTP(w, r)
			return
		}
		batching := &batchingWriter{ResponseWriter: w}
		defer batching.close()
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(batching), r)
	})
}

type batchingWriter struct {
	http.ResponseWriter

	mu      sync.Mutex
	pending []byte
	err     error
	// throttled is set for batchInterval after a flush, and flushDue if another was requested in that time.
	throttled, flushDue bool
}

func (w *batchingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *batchingWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending = append(w.pending, data...); len(w.pending) >= maxBatchBytes {
		w.writePending()
	}
	return len(data), w.err
}

func (w *batchingWriter) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flushDue = true; !w.throttled {
		w.flush()
	}
}

func (w *batchingWriter) flush() {
	w.writePending()
	w.ResponseWriter.(http.Flusher).Flush()
	w.throttled, w.flushDue = true, false
	time.AfterFunc(batchInterval, w.endInterval)
}

func (w *batchingWriter) endInterval() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.throttled = false; w.flushDue {
		w.flush()
	} else if len(w.pending) == 0 {
		// An idle watch keeps no buffer.
		w.pending = nil
	}
}

func (w *batchingWriter) writePending() {
	if len(w.pending) > 0 && w.err == nil {
		_, w.err = w.ResponseWriter.Write(w.pending)
	}
	w.pending = w.pending[:0]
}

// close must be called before the handler returns, after which the response may not be used.
func (w *batchingWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writePending()
	w.flushDue = false
}
