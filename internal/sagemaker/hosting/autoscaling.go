package hosting

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/sagemaker/autoscaling"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func (r *syncer) scalableTarget(variant string) *v1.ScalableTarget {
	return findBy(r.status.Autoscaling, variant, func(t *v1.ScalableTarget) string { return t.VariantName })
}

func (r *syncer) targetFor(record *v1.ScalableTarget) autoscaling.Target {
	return autoscaling.Target{Reconciliation: r.Reconciliation, Endpoint: r.liveName(), Record: record}
}

// readBounds updates status.autoscaling with the minimum and maximum capacities in AWS. If a read fails, the bounds that were last seen stay in use,
// so that a failure of Application Auto Scaling does not block a rollout.
func (r *syncer) readBounds(ctx context.Context) {
	for i := range r.status.Autoscaling {
		// Active is true while the target and its policies are known to exist.
		if record := &r.status.Autoscaling[i]; record.Active {
			if _, err := r.targetFor(record).Describe(ctx); err != nil {
				klog.FromContext(ctx).Error(err, "Using the autoscaling bounds that were last seen", "variant", record.VariantName)
			}
		}
	}
}

// withinBounds moves an instance count into the bounds that the variant has with the wanted autoscaling, if there is any.
// A request cannot ask for 0.
func (r *syncer) withinBounds(variant string, count int32, want *v1.VariantAutoscaling) int32 {
	if bounds := autoscaling.Effective(r.scalableTarget(variant), want); bounds != nil {
		count = min(max(count, aws.ToInt32(bounds.MinCapacity)), aws.ToInt32(bounds.MaxCapacity))
	}
	return max(count, 1)
}

// wantedAutoscaling returns the autoscaling that a variant of the live endpoint should have, or nil.
// An edit of it that came with a pending rollout is deferred: record.Applied, the last applied autoscaling, stays until then.
func (r *syncer) wantedAutoscaling(variant string) *v1.VariantAutoscaling {
	live, spec := findLive(r.live.ProductionVariants, variant), r.specVariant(variant)
	switch record := r.scalableTarget(variant); {
	case live == nil || record != nil && record.ScalableDimension != autoscaling.DimensionOf(*live):
		return nil
	case spec != nil && spec.IsServerless() == (live.CurrentServerlessConfig != nil) && !r.isDeferred(autoscalingSetting(variant)):
		return spec.Autoscaling
	case record != nil:
		return record.Applied
	}
	return nil
}

// autoscalingCurrent reports whether status.autoscaling shows that every variant has the autoscaling that it should.
func (r *syncer) autoscalingCurrent() bool {
	outdated := slices.ContainsFunc(r.status.Autoscaling, func(record v1.ScalableTarget) bool {
		return !r.targetFor(&record).IsCurrent(r.wantedAutoscaling(record.VariantName))
	})
	return !outdated && !slices.ContainsFunc(r.live.ProductionVariants, func(live types.ProductionVariantSummary) bool {
		return r.scalableTarget(*live.VariantName) == nil && r.wantedAutoscaling(*live.VariantName) != nil
	})
}

// syncAutoscaling removes the scalable targets that are no longer wanted, and registers the others.
func (r *syncer) syncAutoscaling(ctx context.Context) (blocked *lifecycle.Outcome, err error) {
	for _, record := range slices.Clone(r.status.Autoscaling) {
		if r.wantedAutoscaling(record.VariantName) != nil {
			continue
		}
		if err := r.verifyOwner(ctx); err != nil {
			return nil, err
		}
		if stalled, err := r.removeAutoscaling(ctx, r.scalableTarget(record.VariantName)); err != nil {
			return nil, err
		} else if stalled != nil {
			blocked = stalled
		}
	}
	for _, live := range r.live.ProductionVariants {
		name := *live.VariantName
		want := r.wantedAutoscaling(name)
		if want == nil {
			continue
		}
		if r.scalableTarget(name) == nil {
			// The read comes first, so that a missing permission leaves no record that could never be cleaned up.
			record := v1.ScalableTarget{VariantName: name, ScalableDimension: autoscaling.DimensionOf(live)}
			if _, err := r.targetFor(&record).Describe(ctx); err != nil {
				return nil, err
			}
			r.status.Autoscaling = append(r.status.Autoscaling, record)
		}
		target := r.targetFor(r.scalableTarget(name))
		if r.DriftCheckDue && target.IsCurrent(want) {
			if err := r.RetryLater(target.CheckDrift(ctx)); err != nil {
				return nil, err
			}
		}
		if target.IsCurrent(want) {
			continue
		}
		if err := r.verifyOwner(ctx); err != nil {
			return nil, err
		}
		if err := target.Apply(ctx, want); err != nil {
			return nil, err
		}
		// Registering moves the capacity into the bounds, and no other variant can be registered until that has finished.
		if capacity := autoscaling.CapacityOf(live); capacity < *target.Record.MinCapacity || capacity > *target.Record.MaxCapacity {
			return new(r.waiting(types.EndpointStatusUpdating)), nil
		}
	}
	return blocked, nil
}

// removeAutoscaling deletes the object's own policies at once, and the target only if no other policy would be lost with it.
func (r *syncer) removeAutoscaling(ctx context.Context, record *v1.ScalableTarget) (*lifecycle.Outcome, error) {
	if blocked, err := r.checkDeregistration(ctx, record); err != nil {
		return nil, err
	} else if blocked != nil {
		return blocked, r.targetFor(record).DeletePolicies(ctx)
	}
	return nil, r.dropTarget(ctx, record)
}

// removeAllAutoscaling is for an endpoint that is being deleted, which deregisters its targets in any case.
func (r *syncer) removeAllAutoscaling(ctx context.Context) error {
	for len(r.status.Autoscaling) > 0 {
		if err := r.dropTarget(ctx, &r.status.Autoscaling[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *syncer) dropTarget(ctx context.Context, record *v1.ScalableTarget) error {
	variant := record.VariantName
	if err := r.targetFor(record).Deregister(ctx); err != nil {
		return err
	}
	r.status.Autoscaling = slices.DeleteFunc(r.status.Autoscaling, func(t v1.ScalableTarget) bool { return t.VariantName == variant })
	return nil
}

// targetsBlocking returns the targets that must be deregistered before an update.
// SageMaker rejects an update that removes a registered variant, or changes its instance type.
func (r *syncer) targetsBlocking(current *sdk.DescribeEndpointConfigOutput, next *sdk.CreateEndpointConfigInput) (targets []*v1.ScalableTarget) {
	for _, old := range current.ProductionVariants {
		variant, record := findVariant(next.ProductionVariants, *old.VariantName), r.scalableTarget(*old.VariantName)
		if record != nil && (variant == nil || variant.InstanceType != old.InstanceType || variant.ServerlessConfig != nil && variant.ServerlessConfig.ProvisionedConcurrency == nil) {
			targets = append(targets, record)
		}
	}
	return targets
}

// checkDeregistration stalls if deregistering the targets would delete policies or scheduled actions that are not the object's.
func (r *syncer) checkDeregistration(ctx context.Context, records ...*v1.ScalableTarget) (*lifecycle.Outcome, error) {
	var problems []string
	for _, record := range records {
		foreign, err := r.targetFor(record).ForeignPolicies(ctx)
		if err != nil {
			return nil, err
		}
		if len(foreign) > 0 {
			problems = append(problems, fmt.Sprintf("variant %s has %s", record.VariantName, strings.Join(foreign, ", ")))
		}
	}
	if len(problems) == 0 {
		return nil, nil
	}
	return new(lifecycle.Stalled("ForeignScalingPolicies", "this edit must deregister a scalable target, which would delete what mlplane did not create: "+
		strings.Join(problems, "; ")+". Delete those in AWS, or revert the edit")), nil
}
