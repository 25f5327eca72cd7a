// Package autoscaling manages the Application Auto Scaling target, policies and alarm of one variant of an endpoint.
package autoscaling

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	sagemakertypes "github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const namespace = types.ServiceNamespaceSagemaker

// DimensionOf returns the scalable dimension of a live variant.
func DimensionOf(variant sagemakertypes.ProductionVariantSummary) string {
	if variant.CurrentServerlessConfig != nil {
		return string(types.ScalableDimensionSageMakerVariantDesiredProvisionedConcurrency)
	}
	return string(types.ScalableDimensionSageMakerVariantDesiredInstanceCount)
}

// CapacityOf returns the current value of a live variant's scalable dimension.
func CapacityOf(variant sagemakertypes.ProductionVariantSummary) int32 {
	if size := variant.CurrentServerlessConfig; size != nil {
		return aws.ToInt32(size.ProvisionedConcurrency)
	}
	return aws.ToInt32(variant.CurrentInstanceCount)
}

// Target is one variant's scalable target. The caller must check that the object owns the endpoint before any write.
type Target struct {
	*lifecycle.Reconciliation
	Endpoint string
	// Record points to the variant's entry in status.autoscaling.
	Record *v1.ScalableTarget
}

func (t Target) resourceID() *string {
	return new("endpoint/" + t.Endpoint + "/variant/" + t.Record.VariantName)
}

func (t Target) dimension() types.ScalableDimension {
	return types.ScalableDimension(t.Record.ScalableDimension)
}

func (t Target) tags() map[string]string {
	tags := map[string]string{}
	for _, tag := range t.Tags() {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

// IsCurrent reports whether the record shows the wanted autoscaling in effect.
// Record.Active means that the target and its policies are known to exist, and Record.Applied is the spec that they were made from.
func (t Target) IsCurrent(want *v1.VariantAutoscaling) bool {
	// DeepEqual treats absent and empty dimensions as equal, but they select different metrics.
	return t.Record.Active && want != nil && equality.Semantic.DeepEqual(t.Record.Applied, want) &&
		usesDefaultDimensions(t.Record.Applied) == usesDefaultDimensions(want) && t.Record.TagsDigest == sagemaker.Digest(t.Tags())
}

// Describe records the live bounds and suspensions. It returns nil if the target is not registered.
func (t Target) Describe(ctx context.Context) (*types.ScalableTarget, error) {
	out, err := t.AWS.Autoscaling.DescribeScalableTargets(ctx, &applicationautoscaling.DescribeScalableTargetsInput{
		ServiceNamespace: namespace, ResourceIds: []string{*t.resourceID()}, ScalableDimension: t.dimension(),
	})
	if err != nil || len(out.ScalableTargets) == 0 {
		return nil, err
	}
	target := &out.ScalableTargets[0]
	t.Record.MinCapacity, t.Record.MaxCapacity = target.MinCapacity, target.MaxCapacity
	if state, found := registrationOf(t.Record); found {
		state.observe(target)
		state.store(t.Record)
	}
	return target, nil
}

// CheckDrift reads the live bounds, and marks the record inactive if the target, a policy or the alarm was deleted in AWS.
func (t Target) CheckDrift(ctx context.Context) error {
	target, err := t.Describe(ctx)
	if err != nil {
		return err
	}
	policies, err := t.policyNames(ctx)
	if err != nil {
		return err
	}
	complete := target != nil && sets.New(policies...).HasAll(t.Record.PolicyNames...)
	if complete && t.Record.AlarmName != "" {
		alarms, err := t.AWS.Alarms.DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{t.Record.AlarmName}})
		if err != nil {
			return err
		}
		complete = len(alarms.MetricAlarms) > 0
	}
	if !complete {
		klog.FromContext(ctx).Info("Restoring autoscaling that was deleted in AWS", "variant", t.Record.VariantName)
		t.Record.Active = false
	}
	return nil
}

// Apply registers the target and puts its policies. Both calls are upserts, so an edit does not interrupt scaling.
func (t Target) Apply(ctx context.Context, want *v1.VariantAutoscaling) error {
	record, policies, tags := t.Record, t.policiesFor(want), t.tags()
	existing, err := t.Describe(ctx)
	if err != nil {
		return err
	}
	record.Active, record.DeregisterTime = false, nil
	record.TagKeys = sets.List(sets.New(record.TagKeys...).Insert(slices.Collect(maps.Keys(tags))...))
	// markEdits records which bounds and suspended states differ from those last sent, so that register sends them.
	t.markEdits(want, existing)
	retag := record.TagsDigest != sagemaker.Digest(t.Tags())
	if retag {
		record.TagsDigest = ""
	}
	// PutMetricAlarm applies tags only when it creates the alarm.
	if retag || !scalesFromZero(want) {
		if err := t.deleteAlarm(ctx); err != nil {
			return err
		}
	}
	if err := t.deletePoliciesExcept(ctx, policies); err != nil {
		return err
	}
	record.PolicyNames = nil
	for _, policy := range policies {
		record.PolicyNames = append(record.PolicyNames, *policy.PolicyName)
	}
	if scalesFromZero(want) {
		record.AlarmName = t.alarmName()
	}
	if err := t.SaveStatus(ctx); err != nil {
		return err
	}

	if err := t.register(ctx, want, existing == nil); err != nil {
		return err
	}
	if retag && existing != nil {
		if err := t.retag(ctx, existing.ScalableTargetARN, tags); err != nil {
			return err
		}
	}
	if err := t.putPolicies(ctx, policies); err != nil {
		return err
	}
	record.Active, record.Applied = true, want.DeepCopy()
	record.TagKeys, record.TagsDigest = slices.Sorted(maps.Keys(tags)), sagemaker.Digest(t.Tags())
	t.Eventf("AutoscalingApplied", "variant %s scales from %d to %d", record.VariantName, *record.MinCapacity, *record.MaxCapacity)
	return nil
}

func (t Target) retag(ctx context.Context, arn *string, tags map[string]string) error {
	if removed := sets.List(sets.New(t.Record.TagKeys...).Difference(sets.KeySet(tags))); len(removed) > 0 {
		if _, err := t.AWS.Autoscaling.UntagResource(ctx, &applicationautoscaling.UntagResourceInput{ResourceARN: arn, TagKeys: removed}); err != nil {
			return err
		}
	}
	_, err := t.AWS.Autoscaling.TagResource(ctx, &applicationautoscaling.TagResourceInput{ResourceARN: arn, Tags: tags})
	return err
}

// Deregister deletes the alarm and the target. AWS deletes every policy and scheduled action with it, so check ForeignPolicies first.
func (t Target) Deregister(ctx context.Context) error {
	record := t.Record
	if record.DeregisterTime != nil {
		return nil
	}
	if state, found := registrationOf(record); found {
		state.Deregistered = true
		state.store(record)
	}
	record.Active = false
	if err := t.deleteAlarm(ctx); err != nil {
		return err
	}
	if err := t.SaveStatus(ctx); err != nil {
		return err
	}
	_, err := t.AWS.Autoscaling.DeregisterScalableTarget(ctx, &applicationautoscaling.DeregisterScalableTargetInput{
		ServiceNamespace: namespace, ResourceId: t.resourceID(), ScalableDimension: t.dimension(),
	})
	// If registering was denied too, there is nothing to deregister.
	if sagemaker.ReasonOf(err) == sagemaker.Denied {
		if existing, again := t.Describe(ctx); again == nil && existing == nil {
			err = nil
		}
	}
	if err := sagemaker.IgnoreNotFound(err); err != nil {
		return err
	}
	record.DeregisterTime, record.PolicyNames = t.Now(), nil
	t.Eventf("AutoscalingRemoved", "deregistered variant %s from Application Auto Scaling", record.VariantName)
	return nil
}
