package sagemaker

import (
	"slices"
	"testing"
	"time"

	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
)

func TestFailuresBackOffWhateverElseAReconcileDoes(t *testing.T) {
	delays := backoff{pollInterval: 20 * time.Second}
	var seconds []int
	for i := range 8 {
		// The reason alternates, and every reconcile changes something in AWS.
		outcome := lifecycle.Stalled([]string{"AccessDenied", "QuotaExceeded"}[i%2], "")
		seconds = append(seconds, int(delays.next(outcome, true, true).Seconds()))
		delays.next(lifecycle.Waiting("Updating", ""), false, true)
	}
	if want := []int{1, 2, 4, 8, 16, 32, 40, 40}; !slices.Equal(seconds, want) {
		t.Errorf("got delays of %v seconds, want %v", seconds, want)
	}

	stable := lifecycle.Stalled("RolloutFailed", "")
	// A Watch means that there is nothing to do until the poller sees the resource change in AWS.
	stable.Watch = &lifecycle.Watch{}
	if watched, next := delays.next(stable, false, false), delays.next(lifecycle.Waiting("Throttled", ""), true, false); watched != 0 || next != time.Second {
		t.Errorf("a stable object is requeued after %s, and its next failure after %s", watched, next)
	}
}
