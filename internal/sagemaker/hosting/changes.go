package hosting

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// retryDelays are the waits, in poll intervals, before each retry of a change that failed for a transient reason.
// The list is short, because every attempt starts paid instances.
var retryDelays = []time.Duration{2, 6, 18}

// isTransient recognizes SageMaker's internal error, and an execution role that has not propagated yet.
// A mistake in the spec can cause both messages too.
func isTransient(failure string) bool {
	return strings.HasPrefix(strings.TrimSpace(failure), "Request to service failed") || strings.Contains(failure, "trust relationship")
}

// rolloutIs reports whether status.rollout records the given operation.
// A v1.Rollout records one call that changes the endpoint: a create, update or delete in status.rollout,
// or a resize or reweighting in status.scaling.
func (r *syncer) rolloutIs(operation v1.RolloutOperation) bool {
	return r.status.Rollout != nil && r.status.Rollout.Operation == operation
}

func inProgress(change v1.Rollout) bool { return change.Failure == "" }

func (r *syncer) changeInProgress() bool {
	return r.status.Rollout != nil && inProgress(*r.status.Rollout) || slices.ContainsFunc(r.status.Scaling, inProgress)
}

// send stores the record of a change, which the caller has put in the status, and then makes the call.
// If SageMaker rejects the call, undo removes the record.
func (r *syncer) send(ctx context.Context, change *v1.Rollout, undo func(), call func() error) error {
	// Baseline is a digest of the endpoint's modification time and failure reason before the call. It tells a new failure from an old one.
	change.Baseline, change.StartTime = r.endpointStateDigest(), r.Now()
	if err := r.SaveStatus(ctx); err != nil {
		return err
	}
	err := call()
	change.Accepted, change.StartTime = err == nil, r.Now()
	if err != nil && !sagemaker.MayHaveSucceeded(err) {
		undo()
	}
	return err
}

// sendRollout is send for the changes that are recorded in status.rollout.
func (r *syncer) sendRollout(ctx context.Context, rollout v1.Rollout, call func() error) error {
	earlier := r.status.Rollout
	r.status.Rollout = &rollout
	return r.send(ctx, &rollout, func() { r.status.Rollout = earlier }, call)
}

func (r *syncer) endpointStateDigest() string {
	reason := r.live.FailureReason
	// The digest is stored, so it must not cover the value of a Secret.
	if r.status.FailureReason != readiness.Truncate(aws.ToString(reason)) {
		reason = &r.status.FailureReason
	}
	return sagemaker.Digest(aws.ToTime(r.live.LastModifiedTime).UnixMilli(), reason)
}

// resolveChanges records the result of the change in progress, now that the endpoint is idle.
// It returns false if the read may be too old to tell.
func (r *syncer) resolveChanges() bool {
	inService := r.live.EndpointStatus == types.EndpointStatusInService
	if rollout := r.status.Rollout; rollout != nil {
		switch r.resolve(rollout, inService && r.liveConfig() == rollout.EndpointConfigName) {
		case resultUnknown:
			return false
		case resultApplied:
			r.status.AppliedCapacities, r.status.Rollout, r.status.Scaling = rollout.Capacities, nil, nil
		case resultNotReceived:
			r.status.Rollout = nil
		}
	}
	if i := slices.IndexFunc(r.status.Scaling, inProgress); i >= 0 {
		scaling := &r.status.Scaling[i]
		remains := slices.ContainsFunc(r.stepsTo(scaling.Capacities), func(step scalingStep) bool { return !r.isLive(step) })
		switch r.resolve(scaling, inService && !remains) {
		case resultUnknown:
			return false
		case resultApplied:
			r.status.AppliedCapacities = scaling.Capacities
			fallthrough
		case resultNotReceived:
			r.status.Scaling = slices.Delete(r.status.Scaling, i, i+1)
		}
	}
	return true
}

type changeResult int

const (
	resultUnknown changeResult = iota
	resultApplied
	resultFailed
	resultNotReceived
)

// resolve decides the result of a change. An idle endpoint that lacks it has rolled it back, never received it,
// or is a stale read. Only a rollback gives the endpoint a new failure reason.
func (r *syncer) resolve(change *v1.Rollout, isLive bool) changeResult {
	switch {
	case isLive:
		return resultApplied
	case change.Failure != "":
	case change.Baseline != r.endpointStateDigest() && r.status.FailureReason != "":
		r.recordFailure(change, r.status.FailureReason)
	case !r.ReadLagElapsed(change.StartTime):
		return resultUnknown
	case change.Accepted && change.Operation == v1.RolloutUpdate:
		r.recordFailure(change, cmp.Or(r.status.FailureReason, "SageMaker rolled the update back"))
	case change.Accepted && change.Operation == v1.RolloutScale:
		// Someone else, such as an autoscaler, has changed the values since.
		return resultApplied
	default:
		return resultNotReceived
	}
	return resultFailed
}

func (r *syncer) recordFailure(change *v1.Rollout, failure string) {
	change.Failure = failure
	// The text that is shown may be redacted or withheld.
	if isTransient(aws.ToString(r.live.FailureReason)) && int(change.Retries) < len(retryDelays) {
		r.scheduleRetry(change, retryDelays[change.Retries])
	}
}

func (r *syncer) scheduleRetry(change *v1.Rollout, pollIntervals time.Duration) {
	change.RetryTime = sagemaker.TimeOf(new(r.Clock.Now().Add(pollIntervals*r.Connector.PollInterval + time.Second)))
}

func (r *syncer) retryIsDue(change *v1.Rollout) bool {
	return change.RetryTime != nil && !r.Clock.Now().Before(change.RetryTime.Time)
}

// retriesAfter returns the retry count of a change that follows an earlier one, which may be nil.
func retriesAfter(earlier *v1.Rollout, digest string) int32 {
	switch {
	case earlier == nil || earlier.SpecDigest != digest:
		return 0
	case earlier.Failure == "":
		return earlier.Retries
	}
	return earlier.Retries + 1
}

// rolloutFailed reports whether the update for the current spec has failed, and is not due for a retry.
// fleetMatchesSpec is true if the spec needs no new instances, only changes in place.
func (r *syncer) rolloutFailed() bool {
	rollout := r.status.Rollout
	return r.rolloutIs(v1.RolloutUpdate) && rollout.Failure != "" && rollout.SpecDigest == r.desired.updateDigest && !r.retryIsDue(rollout) && !r.fleetMatchesSpec()
}
