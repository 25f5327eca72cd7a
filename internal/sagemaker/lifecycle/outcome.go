package lifecycle

import (
	"context"
	"time"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/status/readiness"
)

// Outcome is the result of a reconcile.
type Outcome struct {
	readiness.State
	// Watch, if set, means that there is nothing to do until polling shows that the resource has changed. Without it the object is requeued.
	Watch *Watch
	// Done means that nothing will change again: the job has finished, or the deletion is complete.
	Done bool
}

// Watch is a resource as it was last described.
type Watch struct {
	Name    string
	Created time.Time
	// Fingerprint summarizes the fields that a List call returns for the resource.
	Fingerprint string
	// NeedsDriftCheck asks the poller to set Reconciliation.DriftCheckDue from time to time.
	NeedsDriftCheck bool
	// InputsChanged, if set, is called on every poll. It reports a change outside AWS that the object must be reconciled for.
	InputsChanged func(context.Context) bool
}

// Waiting is the outcome for an object that is expected to make progress without intervention.
func Waiting(reason, message string) Outcome {
	return Outcome{State: readiness.State{Level: readiness.Progressing, Reason: reason, Message: message}}
}

// Stalled is the outcome for an object that needs intervention.
func Stalled(reason, message string) Outcome {
	return Outcome{State: readiness.State{Level: readiness.Stalled, Reason: reason, Message: message}}
}

// OutcomeOf returns the outcome of a reconcile that ended with a failed call.
func OutcomeOf(failure *sagemaker.Error) Outcome {
	if failure.Reason.IsRetryable() {
		return Waiting(string(failure.Reason), failure.Message)
	}
	return Stalled(string(failure.Reason), failure.Message)
}
