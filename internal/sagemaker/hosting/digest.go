package hosting

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

// Digests are taken of requests, with SageMaker's defaults made plain. So spelling a default out rolls nothing
// out, and what SageMaker describes of an adopted endpoint can be compared with a spec.

func modelDigest(model sdk.CreateModelInput) string {
	containers := slices.Clone(model.Containers)
	if model.PrimaryContainer != nil {
		containers = append(containers, *model.PrimaryContainer)
	}
	// A variable that is set to nothing is not the same as none, which Digest would make it.
	var variables [][]string
	for i := range containers {
		container := &containers[i]
		container.Mode = cmp.Or(container.Mode, types.ContainerModeSingleModel)
		if container.ModelDataUrl != nil {
			container.ModelDataSource = nil
		}
		variables = append(variables, slices.Sorted(maps.Keys(container.Environment)))
	}
	if execution := model.InferenceExecutionConfig; execution != nil && execution.Mode == types.InferenceExecutionModeSerial {
		model.InferenceExecutionConfig = nil
	}
	model.ModelName, model.Tags, model.PrimaryContainer, model.Containers = nil, nil, nil, containers
	return sagemaker.Digest(model, variables)
}

// fleetDigest leaves out what can change in place. Two configs with the same one need no rollout between them.
func fleetDigest(config sdk.CreateEndpointConfigInput, redeploy string) string {
	variants := slices.Clone(config.ProductionVariants)
	for i := range variants {
		variant := &variants[i]
		variant.InitialInstanceCount, variant.InitialVariantWeight = nil, nil
		if size := variant.ServerlessConfig; size != nil {
			// Provisioned concurrency can be changed in place, but not taken away.
			provisioned := min(aws.ToInt32(size.ProvisionedConcurrency), 1)
			variant.ServerlessConfig = &types.ProductionVariantServerlessConfig{MemorySizeInMB: size.MemorySizeInMB, ProvisionedConcurrency: &provisioned}
			variant.VolumeSizeInGB = nil
		}
	}
	slices.SortFunc(variants, func(a, b types.ProductionVariant) int {
		return cmp.Compare(aws.ToString(a.VariantName), aws.ToString(b.VariantName))
	})
	config.EndpointConfigName, config.Tags, config.ProductionVariants = nil, nil, variants
	// Digest would equate an empty async config with none.
	return sagemaker.Digest(config, config.AsyncInferenceConfig != nil, redeploy)
}
