package hosting

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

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

func capacityOf(capacities []v1.VariantCapacity, variant string) (v1.VariantCapacity, bool) {
	i := slices.IndexFunc(capacities, func(c v1.VariantCapacity) bool { return c.VariantName == variant })
	if i < 0 {
		return v1.VariantCapacity{}, false
	}
	return capacities[i], true
}

// scaling returns one call's worth of the numbers that the spec has changed, and what is applied once it succeeds.
// SageMaker documents one variant's count a call. Weights come last and together, so that traffic follows capacity.
func scaling(applied, wanted []v1.VariantCapacity) ([]types.DesiredWeightAndCapacity, []v1.VariantCapacity) {
	var weights []types.DesiredWeightAndCapacity
	for _, want := range wanted {
		had, known := capacityOf(applied, want.VariantName)
		if !known {
			continue
		}
		resized := want
		resized.Weight = had.Weight
		if resized != had {
			next := slices.Clone(applied)
			next[slices.Index(next, had)] = resized
			return []types.DesiredWeightAndCapacity{resize(resized)}, next
		}
		if want.Weight != had.Weight {
			weights = append(weights, types.DesiredWeightAndCapacity{VariantName: &want.VariantName, DesiredWeight: new(float32(want.Weight))})
		}
	}
	return weights, wanted
}

func resize(to v1.VariantCapacity) types.DesiredWeightAndCapacity {
	change := types.DesiredWeightAndCapacity{VariantName: &to.VariantName}
	if to.MaxConcurrency == 0 {
		change.DesiredInstanceCount = &to.InstanceCount
		return change
	}
	change.ServerlessUpdateConfig = &types.ProductionVariantServerlessUpdateConfig{MaxConcurrency: &to.MaxConcurrency}
	if to.ProvisionedConcurrency > 0 {
		change.ServerlessUpdateConfig.ProvisionedConcurrency = &to.ProvisionedConcurrency
	}
	return change
}

// reached reports whether the live variants already have these numbers.
func reached(changes []types.DesiredWeightAndCapacity, live []types.ProductionVariantSummary) bool {
	for _, change := range changes {
		if !slices.ContainsFunc(live, func(variant types.ProductionVariantSummary) bool { return has(variant, change) }) {
			return false
		}
	}
	return true
}

func has(variant types.ProductionVariantSummary, change types.DesiredWeightAndCapacity) bool {
	if !ptr.Equal(variant.VariantName, change.VariantName) {
		return false
	}
	if size, live := change.ServerlessUpdateConfig, variant.CurrentServerlessConfig; size != nil {
		return live != nil && ptr.Equal(live.MaxConcurrency, size.MaxConcurrency) && aws.ToInt32(live.ProvisionedConcurrency) == aws.ToInt32(size.ProvisionedConcurrency)
	}
	if change.DesiredInstanceCount != nil {
		return ptr.Equal(variant.CurrentInstanceCount, change.DesiredInstanceCount)
	}
	return ptr.Equal(variant.CurrentWeight, change.DesiredWeight)
}

// afterUpdate returns what is applied once a rollout succeeds. A number that SageMaker retains is still the
// old one, so an edit to it follows in place.
func afterUpdate(applied, wanted []v1.VariantCapacity, spec *v1.HostingDeploymentSpec) []v1.VariantCapacity {
	retains := func(property types.VariantPropertyType) bool {
		return aws.ToBool(spec.RetainAllVariantProperties) &&
			!slices.Contains(spec.ExcludeRetainedVariantProperties, v1.VariantProperty{VariantPropertyType: string(property)})
	}
	next := slices.Clone(wanted)
	for i := range next {
		had, existed := capacityOf(applied, next[i].VariantName)
		if existed && retains(types.VariantPropertyTypeDesiredWeight) {
			next[i].Weight = had.Weight
		}
		if had.InstanceCount > 0 && next[i].InstanceCount > 0 && retains(types.VariantPropertyTypeDesiredInstanceCount) {
			next[i].InstanceCount = had.InstanceCount
		}
	}
	return next
}
