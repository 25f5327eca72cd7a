package emulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// MaxInstances is the capacity that AWS has for one variant. Scaling beyond it is rolled back.
const MaxInstances = 50

type endpoint = sdk.DescribeEndpointOutput

func (r *region) noEndpoint(name string) *Error {
	return invalid("Could not find endpoint %q.", r.arn("endpoint", name))
}

// setStatus gives an endpoint a status from a time on.
func (r *region) setStatus(e endpoint, status types.EndpointStatus, from time.Time) {
	e.EndpointStatus, e.LastModifiedTime = status, &from
	r.endpoints.set(*e.EndpointName, from, &e)
}

// idle returns a copy of an endpoint that accepts a call. The API reference of DescribeEndpoint describes the statuses,
// and the messages are those that users report.
func (r *region) idle(name *string, deleting bool) (endpoint, *Error) {
	// at returns the state at a given time: r.now for writes, and r.asOf, which may lag, for reads.
	e := r.endpoints.at(aws.ToString(name), r.now)
	if e == nil {
		return endpoint{}, r.noEndpoint(aws.ToString(name))
	}
	switch e.EndpointStatus {
	case types.EndpointStatusInService, types.EndpointStatusOutOfService, types.EndpointStatusUpdateRollbackFailed:
	case types.EndpointStatusFailed:
		if !deleting {
			return endpoint{}, invalid("Cannot update failed endpoint %q.", *e.EndpointArn)
		}
	default:
		return endpoint{}, invalid("Cannot update in-progress endpoint %q.", *e.EndpointArn)
	}
	return *e, nil
}

// deploy returns the endpoint as it would be on a config, or the reason why that fails.
func (r *region) deploy(e endpoint, configName *string) (deployed endpoint, reason *string, failure *Error) {
	config := r.configs.at(aws.ToString(configName), r.now)
	if config == nil || r.configs.at(*configName, r.asOf) == nil {
		return e, nil, r.noConfig(aws.ToString(configName))
	}
	var live []types.ProductionVariantSummary
	for _, variant := range variantsOf(config) {
		// A variant without a model hosts inference components.
		model := r.models.at(aws.ToString(variant.ModelName), r.now)
		if variant.ModelName == nil {
			model = &sdk.DescribeModelOutput{}
		} else if model == nil {
			return e, nil, r.noModel(*variant.ModelName)
		}
		summary := types.ProductionVariantSummary{
			VariantName: variant.VariantName, CurrentServerlessConfig: variant.ServerlessConfig,
			CurrentInstanceCount: variant.InitialInstanceCount, DesiredInstanceCount: variant.InitialInstanceCount,
			CurrentWeight: variant.InitialVariantWeight, DesiredWeight: variant.InitialVariantWeight,
		}
		for _, container := range containersOf(model) {
			resolved := fmt.Sprintf("%s@sha256:%x", aws.ToString(container.Image), sha256.Sum256([]byte(r.now.String())))
			summary.DeployedImages = append(summary.DeployedImages, types.DeployedImage{SpecifiedImage: container.Image, ResolvedImage: &resolved, ResolutionTime: new(r.now)})
			if isBroken(container.Image) {
				reason = new("The primary container for production variant " + *variant.VariantName + " did not pass the ping health check.")
			}
		}
		live = append(live, summary)
	}
	e.AsyncInferenceConfig, e.DataCaptureConfig = config.AsyncInferenceConfig, nil
	if capture := config.DataCaptureConfig; capture != nil {
		e.DataCaptureConfig = &types.DataCaptureConfigSummary{EnableCapture: capture.EnableCapture, CurrentSamplingPercentage: capture.InitialSamplingPercentage}
	}
	e.EndpointConfigName, e.FailureReason, e.PendingDeploymentSummary = configName, nil, nil
	e.ProductionVariants, e.ShadowProductionVariants = live[:len(config.ProductionVariants)], nil
	if len(config.ShadowProductionVariants) > 0 {
		e.ShadowProductionVariants = live[len(config.ProductionVariants):]
	}
	return e, reason, nil
}

// deployFailure returns the next reason of FailDeployments, or else the given one.
func (r *region) deployFailure(reason *string) *string {
	if len(r.deployFailures) > 0 {
		reason, r.deployFailures = &r.deployFailures[0], r.deployFailures[1:]
	}
	return reason
}

func (r *region) createEndpoint(in *sdk.CreateEndpointInput) (*sdk.CreateEndpointOutput, *Error) {
	if failure := checkName(in.EndpointName, 63); failure != nil {
		return nil, failure
	}
	arn := r.arn("endpoint", *in.EndpointName)
	// API reference, CreateEndpoint: the name is case-insensitive.
	if r.endpoints.hasIgnoringCase(*in.EndpointName, r.now) {
		return nil, invalid("Cannot create already existing endpoint %q.", arn)
	}
	e := endpoint{EndpointName: in.EndpointName, EndpointArn: &arn, EndpointConfigName: in.EndpointConfigName, CreationTime: new(r.now)}
	deployed, reason, failure := r.deploy(e, in.EndpointConfigName)
	if failure != nil {
		return nil, failure
	}
	if failure := r.setTags(arn, nil, in.Tags); failure != nil {
		return nil, failure
	}
	// The outcome is recorded now, and takes effect after r.step, the duration of a transition.
	r.setStatus(e, types.EndpointStatusCreating, r.now)
	if e.FailureReason = r.deployFailure(reason); e.FailureReason != nil {
		r.setStatus(e, types.EndpointStatusFailed, r.now.Add(r.step))
	} else {
		r.setStatus(deployed, types.EndpointStatusInService, r.now.Add(r.step))
	}
	return &sdk.CreateEndpointOutput{EndpointArn: &arn}, nil
}

func (r *region) updateEndpoint(in *sdk.UpdateEndpointInput) (*sdk.UpdateEndpointOutput, *Error) {
	e, failure := r.idle(in.EndpointName, false)
	if failure != nil {
		return nil, failure
	}
	if *e.EndpointConfigName == aws.ToString(in.EndpointConfigName) {
		return nil, invalid("Cannot update endpoint %q with the currently in use endpoint configuration.", *e.EndpointArn)
	}
	// hashicorp/terraform-provider-aws#40048.
	if r.configs.at(*e.EndpointConfigName, r.now) == nil {
		return nil, r.noConfig(*e.EndpointConfigName)
	}
	deployed, reason, failure := r.deploy(e, in.EndpointConfigName)
	if failure != nil {
		return nil, failure
	}
	if failure := r.checkUpdate(*e.EndpointName, r.configs.at(*e.EndpointConfigName, r.now), r.configs.at(*in.EndpointConfigName, r.now), in.DeploymentConfig); failure != nil {
		return nil, failure
	}
	retain(deployed.ProductionVariants, e.ProductionVariants, in)

	e.FailureReason, e.PendingDeploymentSummary = nil, &types.PendingDeploymentSummary{EndpointConfigName: in.EndpointConfigName}
	r.setStatus(e, types.EndpointStatusUpdating, r.now)
	// Users report that a failed update leaves the endpoint InService on its old config, with a failure reason.
	if reason = r.deployFailure(reason); reason != nil {
		deployed = e
		deployed.FailureReason, deployed.PendingDeploymentSummary = reason, nil
	}
	r.setStatus(deployed, types.EndpointStatusInService, r.now.Add(r.step))
	return &sdk.UpdateEndpointOutput{EndpointArn: e.EndpointArn}, nil
}

// retain follows the API reference of UpdateEndpoint. Without RetainAllVariantProperties, the config's values apply.
func retain(next, before []types.ProductionVariantSummary, in *sdk.UpdateEndpointInput) {
	retains := func(property types.VariantPropertyType) bool {
		return aws.ToBool(in.RetainAllVariantProperties) &&
			!slices.ContainsFunc(in.ExcludeRetainedVariantProperties, func(p types.VariantProperty) bool { return p.VariantPropertyType == property })
	}
	for _, old := range before {
		if variant := variantNamed(next, *old.VariantName); variant != nil {
			if retains(types.VariantPropertyTypeDesiredInstanceCount) && old.CurrentInstanceCount != nil {
				variant.CurrentInstanceCount, variant.DesiredInstanceCount = old.CurrentInstanceCount, old.DesiredInstanceCount
			}
			if retains(types.VariantPropertyTypeDesiredWeight) {
				variant.CurrentWeight, variant.DesiredWeight = old.CurrentWeight, old.DesiredWeight
			}
		}
	}
}

func variantNamed(variants []types.ProductionVariantSummary, name string) *types.ProductionVariantSummary {
	if i := slices.IndexFunc(variants, func(v types.ProductionVariantSummary) bool { return *v.VariantName == name }); i >= 0 {
		return &variants[i]
	}
	return nil
}

// scaleEndpoint follows the API reference of UpdateEndpointWeightsAndCapacities: weights of any variants, or the capacity of one.
func (r *region) scaleEndpoint(in *sdk.UpdateEndpointWeightsAndCapacitiesInput) (*sdk.UpdateEndpointWeightsAndCapacitiesOutput, *Error) {
	e, failure := r.idle(in.EndpointName, false)
	if failure != nil {
		return nil, failure
	}
	e.FailureReason = nil
	scaled, counts, fits := e, 0, true
	scaled.ProductionVariants = slices.Clone(e.ProductionVariants)
	for _, change := range in.DesiredWeightsAndCapacities {
		variant := variantNamed(scaled.ProductionVariants, aws.ToString(change.VariantName))
		if variant == nil {
			return nil, invalid("The variant name %q does not exist.", aws.ToString(change.VariantName))
		}
		variant.CurrentWeight = cmp.Or(change.DesiredWeight, variant.CurrentWeight)
		variant.CurrentInstanceCount = cmp.Or(change.DesiredInstanceCount, variant.CurrentInstanceCount)
		variant.DesiredWeight, variant.DesiredInstanceCount = variant.CurrentWeight, variant.CurrentInstanceCount
		if change.DesiredInstanceCount != nil {
			counts, fits = counts+1, *change.DesiredInstanceCount <= MaxInstances
		}
		if size := change.ServerlessUpdateConfig; size != nil && variant.CurrentServerlessConfig != nil {
			resized := *variant.CurrentServerlessConfig
			resized.MaxConcurrency = cmp.Or(size.MaxConcurrency, resized.MaxConcurrency)
			// The API model has this field, but AWS is assumed to reject it. mlplane does not depend on either behaviour.
			if size.ProvisionedConcurrency != nil || aws.ToInt32(resized.ProvisionedConcurrency) > *resized.MaxConcurrency {
				return nil, invalid("ProvisionedConcurrency cannot be updated by this call, or exceed MaxConcurrency.")
			}
			variant.CurrentServerlessConfig = &resized
		}
	}
	if counts > 1 || len(in.DesiredWeightsAndCapacities) == 0 {
		return nil, invalid("Give weights, or the instance count of one variant.")
	}
	r.setStatus(e, types.EndpointStatusUpdating, r.now)
	if !fits {
		r.setStatus(e, types.EndpointStatusRollingBack, r.now.Add(r.step/2))
		scaled = e
		scaled.FailureReason = new("Unable to provision requested ML compute capacity due to InsufficientInstanceCapacity error.")
	}
	r.setStatus(scaled, types.EndpointStatusInService, r.now.Add(r.step))
	return &sdk.UpdateEndpointWeightsAndCapacitiesOutput{EndpointArn: e.EndpointArn}, nil
}

func (r *region) deleteEndpoint(in *sdk.DeleteEndpointInput) (*sdk.DeleteEndpointOutput, *Error) {
	e, failure := r.idle(in.EndpointName, true)
	if failure != nil {
		return nil, failure
	}
	// Developer guide, "Update or delete endpoints that use automatic scaling".
	for _, variant := range e.ProductionVariants {
		r.targets.set(resourceID(*e.EndpointName, *variant.VariantName), r.now, nil)
	}
	r.setStatus(e, types.EndpointStatusDeleting, r.now)
	r.endpoints.set(*e.EndpointName, r.now.Add(r.step), nil)
	r.tags.set(*e.EndpointArn, r.now.Add(r.step), nil)
	return &sdk.DeleteEndpointOutput{}, nil
}

func (r *region) describeEndpoint(in *sdk.DescribeEndpointInput) (*endpoint, *Error) {
	if e := r.endpoints.at(aws.ToString(in.EndpointName), r.asOf); e != nil {
		return e, nil
	}
	return nil, r.noEndpoint(aws.ToString(in.EndpointName))
}

func (r *region) listEndpoints(in *listInput) (*sdk.ListEndpointsOutput, *Error) {
	var all []types.EndpointSummary
	for _, e := range r.endpoints.all(r.asOf) {
		if in.includes(*e.CreationTime) {
			all = append(all, types.EndpointSummary{
				EndpointName: e.EndpointName, EndpointArn: e.EndpointArn, EndpointStatus: e.EndpointStatus,
				CreationTime: e.CreationTime, LastModifiedTime: e.LastModifiedTime,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b types.EndpointSummary) int { return b.CreationTime.Compare(*a.CreationTime) })
	summaries, next, failure := page(all, in)
	return &sdk.ListEndpointsOutput{Endpoints: summaries, NextToken: next}, failure
}
