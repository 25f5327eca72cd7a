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

// MaxInstances is the capacity for one variant. Scaling beyond it rolls back.
const MaxInstances = 50

type endpoint = sdk.DescribeEndpointOutput

func (r *region) noEndpoint(name string) *Error {
	return invalid("Could not find endpoint %q.", r.arn("endpoint", name))
}

// become gives an endpoint a status from a time on.
func (r *region) become(e endpoint, status types.EndpointStatus, from time.Time) {
	e.EndpointStatus, e.LastModifiedTime = status, &from
	r.endpoints.set(*e.EndpointName, from, &e)
}

// idle returns a copy of an endpoint that can take a call.
func (r *region) idle(name *string, deleting bool) (endpoint, *Error) {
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
		model := r.models.at(*variant.ModelName, r.now)
		if model == nil {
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
	e.EndpointConfigName, e.FailureReason, e.PendingDeploymentSummary = configName, nil, nil
	e.ProductionVariants, e.ShadowProductionVariants = live[:len(config.ProductionVariants)], nil
	if len(config.ShadowProductionVariants) > 0 {
		e.ShadowProductionVariants = live[len(config.ProductionVariants):]
	}
	return e, reason, nil
}

func (r *region) createEndpoint(in *sdk.CreateEndpointInput) (*sdk.CreateEndpointOutput, *Error) {
	if failure := checkName(in.EndpointName, 63); failure != nil {
		return nil, failure
	}
	arn := r.arn("endpoint", *in.EndpointName)
	if r.endpoints.at(*in.EndpointName, r.now) != nil {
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
	r.become(e, types.EndpointStatusCreating, r.now)
	if e.FailureReason = reason; reason != nil {
		r.become(e, types.EndpointStatusFailed, r.now.Add(r.step))
	} else {
		r.become(deployed, types.EndpointStatusInService, r.now.Add(r.step))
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
	if r.configs.at(*e.EndpointConfigName, r.now) == nil {
		return nil, r.noConfig(*e.EndpointConfigName)
	}
	deployed, reason, failure := r.deploy(e, in.EndpointConfigName)
	if failure != nil {
		return nil, failure
	}
	if len(e.ProductionVariants) > 0 && e.ProductionVariants[0].CurrentServerlessConfig == nil && deployed.ProductionVariants[0].CurrentServerlessConfig != nil {
		return nil, invalid("An endpoint on instances cannot be updated to a serverless one.")
	}
	retain(deployed.ProductionVariants, e.ProductionVariants, in)

	e.FailureReason, e.PendingDeploymentSummary = nil, &types.PendingDeploymentSummary{EndpointConfigName: in.EndpointConfigName}
	r.become(e, types.EndpointStatusUpdating, r.now)
	if reason != nil {
		deployed = e
		deployed.FailureReason, deployed.PendingDeploymentSummary = reason, nil
	}
	r.become(deployed, types.EndpointStatusInService, r.now.Add(r.step))
	return &sdk.UpdateEndpointOutput{EndpointArn: e.EndpointArn}, nil
}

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
			resized.ProvisionedConcurrency = cmp.Or(size.ProvisionedConcurrency, resized.ProvisionedConcurrency)
			variant.CurrentServerlessConfig = &resized
		}
	}
	if counts > 1 || len(in.DesiredWeightsAndCapacities) == 0 {
		return nil, invalid("Give weights, or the instance count of one variant.")
	}
	r.become(e, types.EndpointStatusUpdating, r.now)
	if !fits {
		r.become(e, types.EndpointStatusRollingBack, r.now.Add(r.step/2))
		scaled = e
		scaled.FailureReason = new("Unable to provision requested ML compute capacity due to InsufficientInstanceCapacity error.")
	}
	r.become(scaled, types.EndpointStatusInService, r.now.Add(r.step))
	return &sdk.UpdateEndpointWeightsAndCapacitiesOutput{EndpointArn: e.EndpointArn}, nil
}

func (r *region) deleteEndpoint(in *sdk.DeleteEndpointInput) (*sdk.DeleteEndpointOutput, *Error) {
	e, failure := r.idle(in.EndpointName, true)
	if failure != nil {
		return nil, failure
	}
	r.become(e, types.EndpointStatusDeleting, r.now)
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

func (r *region) listEndpoints(in *listing) (*sdk.ListEndpointsOutput, *Error) {
	var all []types.EndpointSummary
	for _, e := range r.endpoints.all(r.asOf) {
		if in.admits(*e.CreationTime) {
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
