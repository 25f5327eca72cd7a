package emulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	sagemakertypes "github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// Target is a scalable target with all that is attached to it.
type Target struct {
	types.ScalableTarget
	Tags      map[string]string
	Policies  map[string]types.ScalingPolicy
	Schedules map[string]types.ScheduledAction
}

func noTarget(id *string) *Error {
	return &Error{http.StatusBadRequest, "ObjectNotFoundException", "No scalable target registered for resource ID: " + aws.ToString(id)}
}

func resourceID(endpoint, variant string) string {
	return "endpoint/" + endpoint + "/variant/" + variant
}

// editTarget changes a copy of a target, because r.targets keeps the earlier states for stale reads.
// Writes see the state at r.now, and reads that at r.asOf, which may lag.
func (r *region) editTarget(id *string, dimension types.ScalableDimension, edit func(*Target) *Error) *Error {
	found := r.targets.at(aws.ToString(id), r.now)
	if found == nil || found.ScalableDimension != dimension {
		return noTarget(id)
	}
	target := &Target{found.ScalableTarget, maps.Clone(found.Tags), maps.Clone(found.Policies), maps.Clone(found.Schedules)}
	failure := edit(target)
	if failure == nil {
		r.targets.set(*id, r.now, target)
	}
	return failure
}

// registerTarget follows the API reference of RegisterScalableTarget: it is an upsert that keeps the parameters which are
// left out, takes tags only for a new target, and moves the capacity into the bounds.
func (r *region) registerTarget(in *scaling.RegisterScalableTargetInput) (*scaling.RegisterScalableTargetOutput, *Error) {
	id := aws.ToString(in.ResourceId)
	e, variant, failure := r.scalableVariant(id, in.ScalableDimension)
	if failure != nil {
		return nil, failure
	}
	arn := fmt.Sprintf("arn:aws:application-autoscaling:%s:%s:scalable-target/%x", r.name, r.account, sha256.Sum224([]byte(id)))
	target := Target{
		types.ScalableTarget{ServiceNamespace: in.ServiceNamespace, ResourceId: &id, ScalableDimension: in.ScalableDimension, ScalableTargetARN: &arn},
		map[string]string{}, map[string]types.ScalingPolicy{}, map[string]types.ScheduledAction{},
	}
	if existing := r.targets.at(id, r.now); existing == nil {
		maps.Copy(target.Tags, in.Tags)
	} else if target = *existing; len(in.Tags) > 0 {
		return nil, invalid("The scalable target that you tried to tag already exists. To update tags, use the TagResource API.")
	}
	target.MinCapacity, target.MaxCapacity = cmp.Or(in.MinCapacity, target.MinCapacity), cmp.Or(in.MaxCapacity, target.MaxCapacity)
	target.SuspendedState = cmp.Or(in.SuspendedState, target.SuspendedState)
	// Developer guide, "Autoscale an asynchronous endpoint": other endpoints cannot scale to zero.
	if target.MinCapacity == nil || target.MaxCapacity == nil || *target.MinCapacity > *target.MaxCapacity || *target.MinCapacity == 0 && e.AsyncInferenceConfig == nil {
		return nil, invalid("The minimum and maximum capacity are not valid for this variant.")
	}
	r.targets.set(id, r.now, &target)
	r.scaleWithin(&target, e, *variant.VariantName, capacityOf(variant))
	return &scaling.RegisterScalableTargetOutput{ScalableTargetARN: &arn}, nil
}

// scalableVariant requires a variant that is in service, as the developer guide's prerequisites for autoscaling do.
func (r *region) scalableVariant(id string, dimension types.ScalableDimension) (*endpoint, *sagemakertypes.ProductionVariantSummary, *Error) {
	name, variantName, _ := strings.Cut(strings.TrimPrefix(id, "endpoint/"), "/variant/")
	e := r.endpoints.at(name, r.now)
	if e != nil && e.EndpointStatus != sagemakertypes.EndpointStatusInService {
		return nil, nil, invalid("Endpoint status should be in 'InService'")
	}
	if e == nil || variantNamed(e.ProductionVariants, variantName) == nil {
		return nil, nil, invalid("Endpoint or variant does not exist: %s", id)
	}
	variant := variantNamed(e.ProductionVariants, variantName)
	if (variant.CurrentServerlessConfig != nil) != (dimension == types.ScalableDimensionSageMakerVariantDesiredProvisionedConcurrency) {
		return nil, nil, invalid("The variant does not have the dimension %s", dimension)
	}
	return e, variant, nil
}

func capacityOf(variant *sagemakertypes.ProductionVariantSummary) int32 {
	if size := variant.CurrentServerlessConfig; size != nil {
		return aws.ToInt32(size.ProvisionedConcurrency)
	}
	return aws.ToInt32(variant.CurrentInstanceCount)
}

// scaleWithin passes through Updating, because Application Auto Scaling calls UpdateEndpointWeightsAndCapacities.
func (r *region) scaleWithin(target *Target, e *endpoint, name string, capacity int32) {
	capacity = min(max(capacity, *target.MinCapacity), *target.MaxCapacity)
	scaled := *e
	scaled.ProductionVariants, scaled.FailureReason = slices.Clone(e.ProductionVariants), nil
	switch variant := variantNamed(scaled.ProductionVariants, name); {
	case capacity == capacityOf(variant):
		return
	case variant.CurrentServerlessConfig != nil:
		variant.CurrentServerlessConfig = new(*variant.CurrentServerlessConfig)
		variant.CurrentServerlessConfig.ProvisionedConcurrency = &capacity
	default:
		variant.CurrentInstanceCount, variant.DesiredInstanceCount = &capacity, &capacity
	}
	r.setStatus(*e, sagemakertypes.EndpointStatusUpdating, r.now)
	r.setStatus(scaled, sagemakertypes.EndpointStatusInService, r.now.Add(r.step))
}

// deregisterTarget also deletes the policies and scheduled actions, as the API reference of DeregisterScalableTarget says.
func (r *region) deregisterTarget(in *scaling.DeregisterScalableTargetInput) (*scaling.DeregisterScalableTargetOutput, *Error) {
	if failure := r.editTarget(in.ResourceId, in.ScalableDimension, func(*Target) *Error { return nil }); failure != nil {
		return nil, failure
	}
	r.targets.set(*in.ResourceId, r.now, nil)
	return &scaling.DeregisterScalableTargetOutput{}, nil
}

func (r *region) describeTargets(in *scaling.DescribeScalableTargetsInput) (*scaling.DescribeScalableTargetsOutput, *Error) {
	out := &scaling.DescribeScalableTargetsOutput{}
	for _, target := range r.readTargets(in.ScalableDimension, in.ResourceIds...) {
		out.ScalableTargets = append(out.ScalableTargets, target.ScalableTarget)
	}
	return out, nil
}

// readTargets treats the dimension and the resource IDs as optional filters, as the API references of DescribeScalableTargets,
// DescribeScalingPolicies and DescribeScheduledActions do.
func (r *region) readTargets(dimension types.ScalableDimension, ids ...string) []*Target {
	anyID := strings.Join(ids, "") == ""
	return slices.DeleteFunc(r.targets.all(r.asOf), func(target *Target) bool {
		return dimension != "" && target.ScalableDimension != dimension || !anyID && !slices.Contains(ids, *target.ResourceId)
	})
}

// putPolicy allows one target tracking policy for each metric, as the API reference of PutScalingPolicy says.
func (r *region) putPolicy(in *scaling.PutScalingPolicyInput) (*scaling.PutScalingPolicyOutput, *Error) {
	arn := fmt.Sprintf("arn:aws:autoscaling:%s:%s:scalingPolicy/%s", r.name, r.account, aws.ToString(in.PolicyName))
	metricOf := func(config *types.TargetTrackingScalingPolicyConfiguration) string {
		return string(encode(config.PredefinedMetricSpecification)) + string(encode(config.CustomizedMetricSpecification))
	}
	return &scaling.PutScalingPolicyOutput{PolicyARN: &arn}, r.editTarget(in.ResourceId, in.ScalableDimension, func(target *Target) *Error {
		tracking := in.TargetTrackingScalingPolicyConfiguration
		if (in.PolicyType == types.PolicyTypeTargetTrackingScaling) != (tracking != nil) || (tracking == nil) == (in.StepScalingPolicyConfiguration == nil) {
			return invalid("The policy's configuration does not match its type.")
		}
		for name, other := range target.Policies {
			if theirs := other.TargetTrackingScalingPolicyConfiguration; name != *in.PolicyName && tracking != nil && theirs != nil && metricOf(theirs) == metricOf(tracking) {
				return invalid("Only one TargetTrackingScaling policy for a given metric specification is allowed.")
			}
		}
		target.Policies[*in.PolicyName] = types.ScalingPolicy{
			ServiceNamespace: in.ServiceNamespace, ResourceId: in.ResourceId, ScalableDimension: in.ScalableDimension,
			PolicyName: in.PolicyName, PolicyARN: &arn, PolicyType: in.PolicyType,
			TargetTrackingScalingPolicyConfiguration: tracking, StepScalingPolicyConfiguration: in.StepScalingPolicyConfiguration,
		}
		return nil
	})
}

func (r *region) deletePolicy(in *scaling.DeleteScalingPolicyInput) (*scaling.DeleteScalingPolicyOutput, *Error) {
	return &scaling.DeleteScalingPolicyOutput{}, r.editTarget(in.ResourceId, in.ScalableDimension, func(target *Target) *Error {
		if _, found := target.Policies[*in.PolicyName]; !found {
			return &Error{http.StatusBadRequest, "ObjectNotFoundException", "No scaling policy found: " + *in.PolicyName}
		}
		delete(target.Policies, *in.PolicyName)
		return nil
	})
}

func sortedValues[V any](byName map[string]V) (values []V) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

func (r *region) describePolicies(in *scaling.DescribeScalingPoliciesInput) (*scaling.DescribeScalingPoliciesOutput, *Error) {
	var all []types.ScalingPolicy
	for _, target := range r.readTargets(in.ScalableDimension, aws.ToString(in.ResourceId)) {
		all = append(all, sortedValues(target.Policies)...)
	}
	policies, next, failure := page(all, &listInput{NextToken: aws.ToString(in.NextToken)})
	return &scaling.DescribeScalingPoliciesOutput{ScalingPolicies: policies, NextToken: next}, failure
}

func (r *region) putSchedule(in *scaling.PutScheduledActionInput) (*scaling.PutScheduledActionOutput, *Error) {
	return &scaling.PutScheduledActionOutput{}, r.editTarget(in.ResourceId, in.ScalableDimension, func(target *Target) *Error {
		target.Schedules[*in.ScheduledActionName] = types.ScheduledAction{ScheduledActionName: in.ScheduledActionName, Schedule: in.Schedule}
		return nil
	})
}

func (r *region) deleteSchedule(in *scaling.DeleteScheduledActionInput) (*scaling.DeleteScheduledActionOutput, *Error) {
	return &scaling.DeleteScheduledActionOutput{}, r.editTarget(in.ResourceId, in.ScalableDimension, func(target *Target) *Error {
		delete(target.Schedules, *in.ScheduledActionName)
		return nil
	})
}

func (r *region) describeSchedules(in *scaling.DescribeScheduledActionsInput) (*scaling.DescribeScheduledActionsOutput, *Error) {
	out := &scaling.DescribeScheduledActionsOutput{}
	for _, target := range r.readTargets(in.ScalableDimension, aws.ToString(in.ResourceId)) {
		out.ScheduledActions = append(out.ScheduledActions, sortedValues(target.Schedules)...)
	}
	return out, nil
}

func (r *region) editTargetTags(arn *string, edit func(map[string]string)) *Error {
	for _, target := range r.targets.all(r.now) {
		if *target.ScalableTargetARN == aws.ToString(arn) {
			return r.editTarget(target.ResourceId, target.ScalableDimension, func(target *Target) *Error { edit(target.Tags); return nil })
		}
	}
	return &Error{http.StatusNotFound, "ResourceNotFoundException", "No scalable target found: " + aws.ToString(arn)}
}

func (r *region) tagTarget(in *scaling.TagResourceInput) (*scaling.TagResourceOutput, *Error) {
	return &scaling.TagResourceOutput{}, r.editTargetTags(in.ResourceARN, func(tags map[string]string) { maps.Copy(tags, in.Tags) })
}

func (r *region) untagTarget(in *scaling.UntagResourceInput) (*scaling.UntagResourceOutput, *Error) {
	return &scaling.UntagResourceOutput{}, r.editTargetTags(in.ResourceARN, func(tags map[string]string) {
		maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(in.TagKeys, key) })
	})
}
