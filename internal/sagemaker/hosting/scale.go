package hosting

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func capacitiesOf(variants []types.ProductionVariant) []v1.VariantCapacity {
	var capacities []v1.VariantCapacity
	for _, variant := range variants {
		serverless := ptr.Deref(variant.ServerlessConfig, types.ProductionVariantServerlessConfig{})
		capacities = append(capacities, v1.VariantCapacity{
			VariantName:            aws.ToString(variant.VariantName),
			Weight:                 int64(ptr.Deref(variant.InitialVariantWeight, 1)),
			InstanceCount:          aws.ToInt32(variant.InitialInstanceCount),
			MaxConcurrency:         aws.ToInt32(serverless.MaxConcurrency),
			ProvisionedConcurrency: aws.ToInt32(serverless.ProvisionedConcurrency),
		})
	}
	return capacities
}

// liveCapacity leaves out the weight, which may be fractional.
func liveCapacity(variant types.ProductionVariantSummary) v1.VariantCapacity {
	return capacitiesOf([]types.ProductionVariant{{
		VariantName: variant.VariantName, InitialInstanceCount: variant.CurrentInstanceCount, ServerlessConfig: variant.CurrentServerlessConfig,
	}})[0]
}

// Steps are sent in this order, so that a variant has capacity before it gets traffic, and keeps it until the traffic has left.
const (
	phaseGrow = iota
	phaseShift
	phaseShrink
)

// scalingStep is one call of UpdateEndpointWeightsAndCapacities, which takes all weights or the capacity of one variant.
type scalingStep struct {
	phase   int
	setting string
	changes []types.DesiredWeightAndCapacity
	// applied becomes status.appliedCapacities when the step succeeds.
	applied []v1.VariantCapacity
}

func (s scalingStep) digest() string { return sagemaker.Digest(s.changes) }

// stepsTo returns the steps from status.appliedCapacities to the wanted ones. A value that was not edited is not sent,
// so one that was changed outside mlplane is kept.
func (r *syncer) stepsTo(wanted []v1.VariantCapacity) []scalingStep {
	if r.live == nil {
		return nil
	}
	var steps []scalingStep
	for _, want := range wanted {
		if step := r.resizeStep(want); step != nil {
			steps = append(steps, *step)
		}
	}
	if changes := liveWeightsFor(wanted, r.live.ProductionVariants); changes != nil && weightsEdited(r.status.AppliedCapacities, wanted) {
		applied := slices.Clone(r.status.AppliedCapacities)
		for i := range applied {
			applied[i].Weight = 0
		}
		for _, want := range wanted {
			if had := findCapacity(applied, want.VariantName); had != nil {
				had.Weight = want.Weight
			} else {
				applied = append(applied, want)
			}
		}
		steps = append(steps, scalingStep{phaseShift, weightsSetting, changes, applied})
	}
	slices.SortStableFunc(steps, func(a, b scalingStep) int { return a.phase - b.phase })
	return steps
}

func (r *syncer) resizeStep(want v1.VariantCapacity) *scalingStep {
	applied := slices.Clone(r.status.AppliedCapacities)
	had, variant := findCapacity(applied, want.VariantName), findLive(r.live.ProductionVariants, want.VariantName)
	if had == nil || variant == nil || had.InstanceCount == want.InstanceCount && had.MaxConcurrency == want.MaxConcurrency {
		return nil
	}
	live, serverless := liveCapacity(*variant), want.MaxConcurrency > 0
	if serverless != (live.MaxConcurrency > 0) {
		return nil
	}
	had.InstanceCount, had.MaxConcurrency = want.InstanceCount, want.MaxConcurrency
	step := &scalingStep{phaseGrow, capacitySetting(want.VariantName), []types.DesiredWeightAndCapacity{{VariantName: variant.VariantName}}, applied}
	if serverless {
		step.changes[0].ServerlessUpdateConfig = &types.ProductionVariantServerlessUpdateConfig{MaxConcurrency: &want.MaxConcurrency}
	} else {
		want.InstanceCount = r.withinBounds(want.VariantName, want.InstanceCount, r.wantedAutoscaling(want.VariantName))
		step.changes[0].DesiredInstanceCount = &want.InstanceCount
	}
	if want.InstanceCount < live.InstanceCount || want.MaxConcurrency < live.MaxConcurrency {
		step.phase = phaseShrink
	}
	return step
}

// isLive reports whether the endpoint already has the step's values.
func (r *syncer) isLive(step scalingStep) bool {
	return !slices.ContainsFunc(step.changes, func(change types.DesiredWeightAndCapacity) bool {
		variant := *findLive(r.live.ProductionVariants, *change.VariantName)
		switch {
		case change.ServerlessUpdateConfig != nil:
			return liveCapacity(variant).MaxConcurrency != *change.ServerlessUpdateConfig.MaxConcurrency
		case change.DesiredInstanceCount != nil:
			return liveCapacity(variant).InstanceCount != *change.DesiredInstanceCount
		}
		return liveWeight(variant) != *change.DesiredWeight
	})
}

// dueSteps leaves out the deferred steps: those edited together with a change that needs new instances, which they wait for.
func (r *syncer) dueSteps() []scalingStep {
	return slices.DeleteFunc(r.stepsTo(r.desired.capacities), func(step scalingStep) bool { return r.isDeferred(step.setting) })
}

func (r *syncer) scalingRecord(step scalingStep) *v1.Rollout {
	return findBy(r.status.Scaling, step.digest(), func(record *v1.Rollout) string { return record.SpecDigest })
}

// nextStep skips the steps that have failed, and the steps of the same edit that depend on one.
// settings has a digest of the weights, and of each variant's capacity and autoscaling.
func (r *syncer) nextStep() *scalingStep {
	current := sagemaker.MapOf(r.settings())
	// blockedBy holds, for each phase, the settings as they were when a step of the phase before failed.
	var blockedBy [phaseShrink + 2]map[string]string
	for _, step := range r.dueSteps() {
		record := r.scalingRecord(step)
		switch {
		case r.isLive(step):
			return &step
		case record != nil && !r.retryIsDue(record):
			blockedBy[step.phase+1] = sagemaker.MapOf(record.Settings)
		case blockedBy[step.phase][step.setting] == current[step.setting]:
			blockedBy[step.phase+1] = blockedBy[step.phase]
		default:
			return &step
		}
	}
	return nil
}

// scale sends the next in-place change, if there is one.
func (r *syncer) scale(ctx context.Context) (*lifecycle.Outcome, error) {
	step := r.nextStep()
	for ; step != nil && r.isLive(*step); step = r.nextStep() {
		r.status.AppliedCapacities = step.applied
	}
	due := r.dueSteps()
	r.status.Scaling = slices.DeleteFunc(r.status.Scaling, func(record v1.Rollout) bool {
		return !slices.ContainsFunc(due, func(step scalingStep) bool { return step.digest() == record.SpecDigest })
	})
	if step == nil {
		return nil, nil
	}
	if err := r.verifyOwner(ctx); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).Info("Changing the endpoint in place", "endpoint", r.name, "setting", step.setting)
	earlier, record := r.status.Scaling, v1.Rollout{
		Operation: v1.RolloutScale, EndpointConfigName: r.liveConfig(), SpecDigest: step.digest(), Capacities: step.applied, Settings: r.settings(),
	}
	record.Retries = retriesAfter(r.scalingRecord(*step), record.SpecDigest)
	r.status.Scaling = append(slices.DeleteFunc(slices.Clone(earlier), func(other v1.Rollout) bool { return other.SpecDigest == record.SpecDigest }), record)
	err := r.send(ctx, &r.status.Scaling[len(r.status.Scaling)-1], func() { r.status.Scaling = earlier }, func() error {
		_, err := r.AWS.UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{EndpointName: &r.name, DesiredWeightsAndCapacities: step.changes})
		return err
	})
	if err == nil {
		r.Eventf("Scaling", "changing the %s of endpoint %s in place", step.setting, r.name)
	}
	return nil, err
}
