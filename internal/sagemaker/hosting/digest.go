package hosting

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

// Digests (hashes) are computed from requests, with SageMaker's defaults filled in. Writing out a default in the spec
// therefore causes no rollout, and the description of an adopted endpoint can be compared with a spec.

func modelDigest(model sdk.CreateModelInput) string {
	var containers []types.ContainerDefinition
	// The names are listed separately, because Digest would treat a variable with an empty value as absent.
	var variables [][]string
	for _, original := range containersOf(&model) {
		container := *original
		container.Mode = cmp.Or(container.Mode, types.ContainerModeSingleModel)
		if container.ModelDataUrl != nil {
			container.ModelDataSource = nil
		}
		containers, variables = append(containers, container), append(variables, slices.Sorted(maps.Keys(container.Environment)))
	}
	if execution := model.InferenceExecutionConfig; execution != nil && execution.Mode == types.InferenceExecutionModeSerial {
		model.InferenceExecutionConfig = nil
	}
	model.ModelName, model.Tags, model.PrimaryContainer, model.Containers = nil, nil, nil, containers
	return sagemaker.Digest(model, variables)
}

// fleetDigest hashes the parts of a config that can change only with a new fleet (the endpoint's instances), and spec.redeploy.
// It leaves out weights and capacities. Whether those need a rollout is decided by fleetMatchesSpec.
func fleetDigest(config sdk.CreateEndpointConfigInput, redeploy string) string {
	variants := slices.Clone(config.ProductionVariants)
	for i := range variants {
		variant := &variants[i]
		variant.InitialInstanceCount, variant.InitialVariantWeight = nil, nil
		if size := variant.ServerlessConfig; size != nil {
			provisioned := min(aws.ToInt32(size.ProvisionedConcurrency), 1)
			variant.ServerlessConfig = &types.ProductionVariantServerlessConfig{MemorySizeInMB: size.MemorySizeInMB, ProvisionedConcurrency: &provisioned}
			variant.VolumeSizeInGB = nil
		}
	}
	slices.SortFunc(variants, func(a, b types.ProductionVariant) int {
		return cmp.Compare(aws.ToString(a.VariantName), aws.ToString(b.VariantName))
	})
	config.EndpointConfigName, config.Tags, config.ProductionVariants = nil, nil, variants
	if config.DataCaptureConfig != nil {
		config.DataCaptureConfig = withCapture(*config.DataCaptureConfig, ptr.Deref(config.DataCaptureConfig.EnableCapture, true))
	}
	// Digest would treat an empty async config as absent.
	return sagemaker.Digest(config, config.AsyncInferenceConfig != nil, redeploy)
}

func withCapture(capture types.DataCaptureConfig, enabled bool) *types.DataCaptureConfig {
	capture.EnableCapture = &enabled
	return &capture
}
