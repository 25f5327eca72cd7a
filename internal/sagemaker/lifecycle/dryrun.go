package lifecycle

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

// DryRun reconciles an object with its writes to AWS sent to a dry-run client. It changes the status in place, and stores nothing.
// An error that is not retryable is returned as an outcome, as the controller would report it.
func (k Kind[T]) DryRun(ctx context.Context, deps Dependencies, aws sagemaker.DryRunClient, obj T, checkDrift bool) (Outcome, error) {
	r := k.Begin(deps, obj, func(context.Context) error { return nil })
	r.DriftCheckDue = checkDrift
	// The logs of a dry run would describe changes that were not made.
	outcome, err := k.Run(klog.NewContext(sagemaker.WithDryRun(ctx, aws), logr.Discard()), r, obj)
	if failure, ok := errors.AsType[*sagemaker.Error](err); ok && !failure.Reason.IsRetryable() {
		return OutcomeOf(failure), nil
	}
	return outcome, cmp.Or(err, r.RetryLaterErr)
}
