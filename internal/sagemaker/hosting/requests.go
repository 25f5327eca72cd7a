package hosting

import (
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// placeholder stands for a value that must not enter a digest, or is not known yet. It is never sent to AWS.
func placeholder(source string) string { return "\x00" + source }

func secretPlaceholder(ref *v1.SecretKeySelector) string {
	return placeholder(ref.Name + "/" + ref.Key)
}

// modelRequest translates a model, without its name and tags.
func modelRequest(model v1.Model, artifacts []v1.ModelArtifact) (*sdk.CreateModelInput, error) {
	plain := model.DeepCopy()
	plain.PrimaryContainer = ""
	for i := range plain.Containers {
		container := &plain.Containers[i]
		if job := container.TuningJobName(); job != "" {
			container.ModelDataURL = placeholder(job)
			if artifact := findArtifact(artifacts, job); artifact != nil {
				container.ModelDataURL = artifact.ModelDataURL
			}
		}
		container.Environment, container.ModelDataFrom = nil, nil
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
		for _, variable := range container.Environment {
			if ref := variable.SecretRef(); ref != nil {
				input.Containers[i].Environment[variable.Name] = secretPlaceholder(ref)
			}
		}
	}
	// A model package can hold several containers, and AWS documents it only in Containers.
	if len(input.Containers) == 1 && input.Containers[0].ModelPackageName == nil {
		input.PrimaryContainer, input.Containers = &input.Containers[0], nil
	}
	return input, nil
}

// containersOf returns pointers to a model's containers, in whichever form it has them.
func containersOf(model *sdk.CreateModelInput) []*types.ContainerDefinition {
	var containers []*types.ContainerDefinition
	for i := range model.Containers {
		containers = append(containers, &model.Containers[i])
	}
	if model.PrimaryContainer != nil {
		containers = append(containers, model.PrimaryContainer)
	}
	return containers
}

// configPart is the part of a spec that goes into an endpoint config.
type configPart struct {
	ProductionVariants       []v1.ProductionVariant
	ShadowProductionVariants []v1.ProductionVariant `json:",omitempty"`
	KMSKeyID                 string                 `json:",omitempty"`
	AsyncInferenceConfig     *v1.AsyncInferenceConfig
	DataCaptureConfig        *v1.DataCaptureConfig
}

// configRequest translates a spec's config, without its name and tags. modelNames maps each variant's modelName to its name in SageMaker.
func configRequest(spec *v1.HostingDeploymentSpec, modelNames map[string]string) (*sdk.CreateEndpointConfigInput, error) {
	resolved := func(variants []v1.ProductionVariant) []v1.ProductionVariant {
		variants = slices.Clone(variants)
		for i := range variants {
			variants[i].ModelName, variants[i].Autoscaling = modelNames[variants[i].ModelName], nil
		}
		return variants
	}
	return sagemaker.Translate[*sdk.CreateEndpointConfigInput](configPart{
		resolved(spec.ProductionVariants), resolved(spec.ShadowProductionVariants), spec.KMSKeyID, spec.AsyncInferenceConfig, spec.DataCaptureConfig,
	})
}

func variantsOf(config *sdk.CreateEndpointConfigInput) []types.ProductionVariant {
	return slices.Concat(config.ProductionVariants, config.ShadowProductionVariants)
}

// findBy returns a pointer to the first item with the given name, or nil.
func findBy[T any](items []T, name string, nameOf func(*T) string) *T {
	for i := range items {
		if nameOf(&items[i]) == name {
			return &items[i]
		}
	}
	return nil
}

func findArtifact(artifacts []v1.ModelArtifact, job string) *v1.ModelArtifact {
	return findBy(artifacts, job, func(a *v1.ModelArtifact) string { return a.TuningJob })
}

func findVariant(variants []types.ProductionVariant, name string) *types.ProductionVariant {
	return findBy(variants, name, func(v *types.ProductionVariant) string { return *v.VariantName })
}

func findLive(variants []types.ProductionVariantSummary, name string) *types.ProductionVariantSummary {
	return findBy(variants, name, func(v *types.ProductionVariantSummary) string { return *v.VariantName })
}

func findCapacity(capacities []v1.VariantCapacity, name string) *v1.VariantCapacity {
	return findBy(capacities, name, func(c *v1.VariantCapacity) string { return c.VariantName })
}

func (r *syncer) specVariant(name string) *v1.ProductionVariant {
	return findBy(r.spec.ProductionVariants, name, func(v *v1.ProductionVariant) string { return v.VariantName })
}
