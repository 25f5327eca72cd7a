package hosting

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	reasonDrifted = "Drifted"
	retryAdvice   = "correct the spec, or change spec.redeploy to try again"
	weightAdvice  = "write the weights that you want in the spec; any edit of a weight sends them all"

	propertyWeight  = "Weight"
	propertyCapture = "EnableCapture"
)

// idleOutcome returns the state of an endpoint on which the controller has no change in progress, and records its drift.
// The fleet is the instances that serve the endpoint. status.rollout records a replacement of them, and status.scaling the changes in place.
func (r *syncer) idleOutcome() lifecycle.Outcome {
	r.status.Drift = r.drift()
	advice := fmt.Sprintf("the endpoint runs config %s; %s", r.liveConfig(), retryAdvice)
	switch status := r.live.EndpointStatus; {
	case r.rolloutFailed():
		return r.failed(state.ReasonRolloutFailed, r.status.Rollout, advice)
	case status == types.EndpointStatusOutOfService || status == types.EndpointStatusUpdateRollbackFailed:
		return r.failed(string(status), &v1.Rollout{Failure: r.status.FailureReason}, "change spec.redeploy to roll out a new fleet")
	case !r.fleetMatchesSpec():
		return r.waiting(types.EndpointStatusUpdating)
	case len(r.status.Scaling) > 0:
		return r.failed(state.ReasonRolloutFailed, &r.status.Scaling[0], advice)
	case r.describeDrift(propertyWeight) != "":
		return r.stalled(reasonDrifted, "the weights were changed outside mlplane, and are not reverted ("+r.describeDrift(propertyWeight)+"); "+weightAdvice)
	case r.describeDrift(propertyCapture) != "":
		return r.stalled(reasonDrifted, "data capture differs from the spec ("+r.describeDrift(propertyCapture)+"); change spec.redeploy to apply the spec")
	}
	outcome := lifecycle.Outcome{Watch: r.watch(), State: readiness.State{
		Level: readiness.Ready, Reason: string(types.EndpointStatusInService), Message: "endpoint " + r.name + " serves the current spec",
	}}
	if r.status.Rollout != nil && r.live.EndpointStatus == types.EndpointStatusInService {
		// A later reconcile removes the record of a reverted rollout.
		outcome.Watch = nil
	}
	return outcome
}

func (r *syncer) stalled(reason, message string) lifecycle.Outcome {
	outcome := lifecycle.Stalled(reason, message)
	outcome.Watch = r.watch()
	return outcome
}

// failed reports a failed change. One that will be retried is not stalled.
func (r *syncer) failed(reason string, change *v1.Rollout, advice string) lifecycle.Outcome {
	// Additional is the status field for SageMaker's failure reason.
	r.status.Additional = cmp.Or(change.Failure, "SageMaker gives no reason")
	if change.RetryTime != nil {
		return lifecycle.Waiting(reason, fmt.Sprintf("%s (retry %d is at %s)", r.status.Additional, change.Retries+1, change.RetryTime.UTC().Format(time.RFC3339)))
	}
	return r.stalled(reason, r.status.Additional+" ("+advice+")")
}

func (r *syncer) describeDrift(property string) string {
	var parts []string
	for _, drift := range r.status.Drift {
		if drift.Property == property {
			parts = append(parts, fmt.Sprintf("%s is %s in AWS and %s in the spec", cmp.Or(drift.VariantName, "enableCapture"), drift.Live, drift.Spec))
		}
	}
	return strings.Join(parts, ", ")
}

// drift compares the live values with those that were last applied. A value that the spec's autoscaling sets is left out.
func (r *syncer) drift() []v1.Drift {
	var drift []v1.Drift
	add := func(variant, property, spec, live string) {
		if spec != live {
			drift = append(drift, v1.Drift{VariantName: variant, Property: property, Spec: spec, Live: live})
		}
	}
	addNumber := func(variant, property string, spec, live int32) {
		add(variant, property, strconv.Itoa(int(spec)), strconv.Itoa(int(live)))
	}
	weightsDrifted := r.weightsDrifted()
	for _, variant := range r.live.ProductionVariants {
		name, live := *variant.VariantName, liveCapacity(variant)
		applied := findCapacity(r.status.AppliedCapacities, name)
		if applied == nil {
			continue
		}
		if weightsDrifted {
			add(name, propertyWeight, strconv.FormatInt(applied.Weight, 10), formatWeight(liveWeight(variant)))
		}
		addNumber(name, "MaxConcurrency", applied.MaxConcurrency, live.MaxConcurrency)
		// An Active target is known to be registered, and Applied is the spec's autoscaling that it was last given.
		switch target := r.scalableTarget(name); {
		case target == nil:
			addNumber(name, "InstanceCount", applied.InstanceCount, live.InstanceCount)
			addNumber(name, "ProvisionedConcurrency", applied.ProvisionedConcurrency, live.ProvisionedConcurrency)
		case target.Active:
			addNumber(name, "MinCapacity", aws.ToInt32(target.Applied.MinCapacity), aws.ToInt32(target.MinCapacity))
			addNumber(name, "MaxCapacity", aws.ToInt32(target.Applied.MaxCapacity), aws.ToInt32(target.MaxCapacity))
		}
	}
	if spec, live := r.spec.DataCaptureConfig, r.live.DataCaptureConfig; r.fleetMatchesSpec() && spec != nil && live != nil && live.EnableCapture != nil {
		add("", propertyCapture, strconv.FormatBool(ptr.Deref(spec.EnableCapture, true)), strconv.FormatBool(*live.EnableCapture))
	}
	return drift
}

// weightsDrifted compares shares, because weights are relative.
func (r *syncer) weightsDrifted() bool {
	applied := r.status.AppliedCapacities
	if len(applied) == 0 || !r.allTrafficIsLive(applied) {
		return false
	}
	wanted, live := specShares(applied), liveShares(r.live.ProductionVariants)
	return slices.ContainsFunc(r.live.ProductionVariants, func(v types.ProductionVariantSummary) bool {
		return exceeds(live[*v.VariantName], wanted[*v.VariantName])
	})
}
