package sagemaker

import (
	"time"

	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
)

// backoff holds the delays of one generation of one object.
type backoff struct {
	generation   int64
	pollInterval time.Duration
	// reason and wait belong to the last reconcile without an error. The wait grows while the reason stays the same.
	reason string
	wait   time.Duration
	// retry grows with every failed reconcile, whatever else that did. Only an edit, or a reconcile that leaves the resource to the poller, resets it.
	retry time.Duration
}

func shortestDelay(pollInterval time.Duration) time.Duration { return pollInterval / 20 }

// next returns the delay until the next reconcile, or 0 if the poller or an edit will trigger it.
// progressed is true if the reconcile changed something in AWS.
func (b *backoff) next(outcome lifecycle.Outcome, failed, progressed bool) time.Duration {
	double := func(delay time.Duration) time.Duration {
		return min(max(2*delay, shortestDelay(b.pollInterval)), 2*b.pollInterval)
	}
	var delay time.Duration
	if failed {
		b.retry = double(b.retry)
		delay = b.retry
	} else {
		if b.reason != outcome.Reason || progressed && b.retry == 0 {
			b.wait = 0
		}
		b.reason, b.wait = outcome.Reason, double(b.wait)
		delay = b.wait
	}
	if outcome.Watch != nil {
		b.retry = 0
		// With a Watch, the poller triggers the next reconcile.
		// A transition that has just begun is also checked with a few Describe calls, because configuration errors show early.
		if outcome.Level != readiness.Progressing || delay > b.pollInterval/2 {
			return 0
		}
	}
	if outcome.Level == readiness.Progressing {
		return min(delay, b.pollInterval)
	}
	return delay
}
