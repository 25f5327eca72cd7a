package lifecycle

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

// Rehearsal makes the reconciler's passes over one object, with a stand-in for SageMaker's writes and a clock of its own.
// It changes the object's status in place, and stores nothing.
type Rehearsal[T client.Object] struct {
	Kind      Kind[T]
	Connector *sagemaker.Connector
	// Store tells whether the object that owns a resource is alive.
	Store   client.Reader
	StandIn sagemaker.StandIn
	Time    time.Time
}

// Now implements clock.PassiveClock.
func (r *Rehearsal[T]) Now() time.Time { return r.Time }

// Since implements clock.PassiveClock.
func (r *Rehearsal[T]) Since(t time.Time) time.Duration { return r.Time.Sub(t) }

// Pass makes one pass. A fault that needs someone to act is an outcome, as it is in the status; any other is an error.
func (r *Rehearsal[T]) Pass(ctx context.Context, obj T) (Outcome, error) {
	pass := r.Kind.newPass(obj, r.Store, r, func(context.Context) error { return nil })
	outcome, err := r.Kind.step(sagemaker.WithStandIn(ctx, r.StandIn), r.Connector, pass, obj)
	if failure, inAWS := errors.AsType[*sagemaker.Error](err); inAWS && !failure.Fault.Passes() {
		return outcomeOf(failure, false), nil
	}
	return outcome, err
}
