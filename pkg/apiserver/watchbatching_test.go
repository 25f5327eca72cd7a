package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// flushLog records the time and the new text of each flush.
type flushLog struct {
	*httptest.ResponseRecorder
	began   time.Time
	flushes []string
}

func (l *flushLog) Flush() {
	l.flushes = append(l.flushes, fmt.Sprint(time.Since(l.began), " ", l.Body))
	l.Body.Reset()
}

func TestABurstOfWatchEventsIsFlushedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &flushLog{ResponseRecorder: httptest.NewRecorder(), began: time.Now()}
		w := &batchingWriter{ResponseWriter: log}
		send := func(events ...string) {
			for _, event := range events {
				fmt.Fprint(w, event)
				w.Flush()
			}
		}
		send("a", "b", "c")
		time.Sleep(time.Second)
		send("d", "e")
		w.close()
		time.Sleep(time.Second)
		synctest.Wait()
		if want := []string{"0s a", "50ms bc", "1s d"}; !slices.Equal(log.flushes, want) || log.Body.String() != "e" {
			t.Errorf("flushed %q and then wrote %q, want %q and then the last event", log.flushes, log.Body, want)
		}
	})
}

type closedStream struct{ http.ResponseWriter }

func (closedStream) Write([]byte) (int, error) { return 0, http.ErrHandlerTimeout }

func TestAFullBatchIsWrittenAtOnceAndReportsTheError(t *testing.T) {
	if _, err := fmt.Fprint(&batchingWriter{ResponseWriter: closedStream{}}, strings.Repeat("x", maxBatchBytes)); err == nil {
		t.Error("the write succeeded")
	}
}
