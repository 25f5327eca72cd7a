package hosting

import (
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// modelRequest translates a model, but for its name and tags.
func modelRequest(model v1.Model) (*sdk.CreateModelInput, error) {
	plain := model.DeepCopy()
	plain.PrimaryContainer = ""
	for i := range plain.Containers {
		plain.Containers[i].Environment = nil
	}
	translated, err := sagemaker.Translate[struct {
		sdk.CreateModelInput
		Name string
	}](plain)
	if err != nil {
		return nil, err
	}
	input := &translated.CreateModelInput
	for i, container := range model.Containers {
		input.Containers[i].Environment = sagemaker.MapOf(container.Environment)
	}
	if len(input.Containers) == 1 {
		input.PrimaryContainer, input.Containers = &input.Containers[0], nil
	}
	return input, nil
}

// configPart is the part of a spec that goes into an endpoint config.
type configPart struct {
	ProductionVariants       []v1.ProductionVariant
	ShadowProductionVariants []v1.ProductionVariant `json:",omitempty"`
	KMSKeyID                 string                 `json:",omitempty"`
	AsyncInferenceConfig     *v1.AsyncInferenceConfig
	DataCaptureConfig        *v1.DataCaptureConfig
}

// configRequest translates a spec's config, but for its name and tags. modelNames replaces the variants' aliases.
func configRequest(spec *v1.HostingDeploymentSpec, modelNames map[string]string) (*sdk.CreateEndpointConfigInput, error) {
	resolved := func(variants []v1.ProductionVariant) []v1.ProductionVariant {
		variants = slices.Clone(variants)
		for i := range variants {
			variants[i].ModelName = modelNames[variants[i].ModelName]
		}
		return variants
	}
	return sagemaker.Translate[*sdk.CreateEndpointConfigInput](configPart{
		resolved(spec.ProductionVariants), resolved(spec.ShadowProductionVariants), spec.KMSKeyID, spec.AsyncInferenceConfig, spec.DataCaptureConfig,
	})
}

// updatePart is the part of a spec that says how to roll out.
type updatePart struct {
	DeploymentConfig                 *v1.DeploymentConfig
	RetainAllVariantProperties       *bool
	ExcludeRetainedVariantProperties []v1.VariantProperty `json:",omitempty"`
}

// updateRequest translates how to roll out, but for the names.
func updateRequest(spec *v1.HostingDeploymentSpec) (*sdk.UpdateEndpointInput, error) {
	return sagemaker.Translate[*sdk.UpdateEndpointInput](updatePart{spec.DeploymentConfig, spec.RetainAllVariantProperties, spec.ExcludeRetainedVariantProperties})
}

func variantsOf(config *sdk.CreateEndpointConfigInput) []types.ProductionVariant {
	return slices.Concat(config.ProductionVariants, config.ShadowProductionVariants)
}
