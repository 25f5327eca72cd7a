package emulator

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

func (r *region) noModel(name string) *Error {
	return invalid("Could not find model %q.", r.arn("model", name))
}

func (r *region) noConfig(name string) *Error {
	return invalid("Could not find endpoint configuration %q.", r.arn("endpoint-config", name))
}

func (r *region) createModel(in *sdk.CreateModelInput) (*sdk.CreateModelOutput, *Error) {
	if failure := checkName(in.ModelName, 63); failure != nil {
		return nil, failure
	}
	arn := r.arn("model", *in.ModelName)
	if (in.PrimaryContainer == nil) == (len(in.Containers) == 0) {
		return nil, invalid("Exactly one of PrimaryContainer and Containers must be given.")
	}
	// The developer guide, "Deploy a Model from the Registry", passes a model package only in Containers.
	if in.PrimaryContainer != nil && in.PrimaryContainer.ModelPackageName != nil {
		return nil, invalid("A model package must be given in Containers.")
	}
	// at returns the state at a given time: r.now for writes, and r.asOf, which may lag, for reads.
	if r.models.at(*in.ModelName, r.now) != nil {
		return nil, invalid("Cannot create already existing model %q.", arn)
	}
	if failure := r.setTags(arn, nil, in.Tags); failure != nil {
		return nil, failure
	}
	model := &sdk.DescribeModelOutput{
		ModelName: in.ModelName, ModelArn: &arn, CreationTime: new(r.now), ExecutionRoleArn: in.ExecutionRoleArn,
		PrimaryContainer: in.PrimaryContainer, Containers: in.Containers, InferenceExecutionConfig: in.InferenceExecutionConfig,
		VpcConfig: in.VpcConfig, EnableNetworkIsolation: new(aws.ToBool(in.EnableNetworkIsolation)),
	}
	// API reference, ContainerDefinition.
	for _, container := range containersOf(model) {
		container.Mode = cmp.Or(container.Mode, types.ContainerModeSingleModel)
	}
	r.models.set(*in.ModelName, r.now, model)
	return &sdk.CreateModelOutput{ModelArn: &arn}, nil
}

func containersOf(model *sdk.DescribeModelOutput) []*types.ContainerDefinition {
	if model.PrimaryContainer != nil {
		return []*types.ContainerDefinition{model.PrimaryContainer}
	}
	var containers []*types.ContainerDefinition
	for i := range model.Containers {
		containers = append(containers, &model.Containers[i])
	}
	return containers
}

func (r *region) describeModel(in *sdk.DescribeModelInput) (*sdk.DescribeModelOutput, *Error) {
	if model := r.models.at(aws.ToString(in.ModelName), r.asOf); model != nil {
		return model, nil
	}
	return nil, r.noModel(aws.ToString(in.ModelName))
}

// deleteModel does not protect a model that is in use. The API reference of DeleteModel names no such check.
func (r *region) deleteModel(in *sdk.DeleteModelInput) (*sdk.DeleteModelOutput, *Error) {
	name := aws.ToString(in.ModelName)
	if r.models.at(name, r.now) == nil {
		return nil, r.noModel(name)
	}
	for _, config := range r.configs.all(r.now) {
		uses := slices.ContainsFunc(variantsOf(config), func(variant types.ProductionVariant) bool { return aws.ToString(variant.ModelName) == name })
		if endpoint := r.endpointOn(*config.EndpointConfigName); uses && endpoint != "" {
			// An unsafe call is one that AWS accepts, but that damages a live endpoint.
			r.recordUnsafeCall("deleted model %s, which endpoint %s needs", name, endpoint)
		}
	}
	r.models.set(name, r.now, nil)
	r.tags.set(r.arn("model", name), r.now, nil)
	return &sdk.DeleteModelOutput{}, nil
}

func variantsOf(config *sdk.DescribeEndpointConfigOutput) []types.ProductionVariant {
	return slices.Concat(config.ProductionVariants, config.ShadowProductionVariants)
}

func (r *region) createConfig(in *sdk.CreateEndpointConfigInput) (*sdk.CreateEndpointConfigOutput, *Error) {
	if failure := checkName(in.EndpointConfigName, 63); failure != nil {
		return nil, failure
	}
	arn := r.arn("endpoint-config", *in.EndpointConfigName)
	if r.configs.at(*in.EndpointConfigName, r.now) != nil {
		return nil, invalid("Cannot create already existing endpoint configuration %q.", arn)
	}
	if len(in.ProductionVariants) < 1 || len(in.ProductionVariants) > 10 || in.ShadowProductionVariants != nil && len(in.ShadowProductionVariants) == 0 {
		return nil, invalid("A list of variants must have between 1 and 10 members.")
	}
	for _, variants := range [][]types.ProductionVariant{in.ProductionVariants, in.ShadowProductionVariants} {
		for i := range variants {
			if failure := r.completeVariant(&variants[i]); failure != nil {
				return nil, failure
			}
		}
	}
	if failure := r.setTags(arn, nil, in.Tags); failure != nil {
		return nil, failure
	}
	// API reference, DataCaptureConfig: EnableCapture "defaults to enabled".
	if capture := in.DataCaptureConfig; capture != nil {
		capture.EnableCapture = cmp.Or(capture.EnableCapture, new(true))
	}
	r.configs.set(*in.EndpointConfigName, r.now, &sdk.DescribeEndpointConfigOutput{
		EndpointConfigName: in.EndpointConfigName, EndpointConfigArn: &arn, CreationTime: new(r.now),
		ProductionVariants: in.ProductionVariants, ShadowProductionVariants: in.ShadowProductionVariants, KmsKeyId: in.KmsKeyId,
		AsyncInferenceConfig: in.AsyncInferenceConfig, DataCaptureConfig: in.DataCaptureConfig, EnableNetworkIsolation: new(aws.ToBool(in.EnableNetworkIsolation)),
		MetricsConfig: in.MetricsConfig, VpcConfig: in.VpcConfig, ExecutionRoleArn: in.ExecutionRoleArn, ExplainerConfig: in.ExplainerConfig,
	})
	return &sdk.CreateEndpointConfigOutput{EndpointConfigArn: &arn}, nil
}

// completeVariant checks a variant and adds the defaults of the API reference of ProductionVariant.
func (r *region) completeVariant(variant *types.ProductionVariant) *Error {
	if failure := checkName(variant.VariantName, 63); failure != nil {
		return failure
	}
	if name := aws.ToString(variant.ModelName); name != "" && (r.models.at(name, r.asOf) == nil || r.models.at(name, r.now) == nil) {
		return r.noModel(name)
	}
	if onInstances := variant.InstanceType != "" && aws.ToInt32(variant.InitialInstanceCount) > 0; onInstances == (variant.ServerlessConfig != nil) {
		return invalid("A variant needs either an instance type and count, or a ServerlessConfig.")
	}
	variant.InitialVariantWeight = cmp.Or(variant.InitialVariantWeight, new(float32(1)))
	if variant.ServerlessConfig != nil {
		variant.VolumeSizeInGB = new(int32(5))
	}
	return nil
}

func (r *region) describeConfig(in *sdk.DescribeEndpointConfigInput) (*sdk.DescribeEndpointConfigOutput, *Error) {
	if config := r.configs.at(aws.ToString(in.EndpointConfigName), r.asOf); config != nil {
		return config, nil
	}
	return nil, r.noConfig(aws.ToString(in.EndpointConfigName))
}

// deleteConfig does not protect a config that is in use. The API reference of DeleteEndpointConfig only warns against it.
func (r *region) deleteConfig(in *sdk.DeleteEndpointConfigInput) (*sdk.DeleteEndpointConfigOutput, *Error) {
	name := aws.ToString(in.EndpointConfigName)
	if r.configs.at(name, r.now) == nil {
		return nil, r.noConfig(name)
	}
	if endpoint := r.endpointOn(name); endpoint != "" {
		r.recordUnsafeCall("deleted config %s, which endpoint %s needs", name, endpoint)
	}
	r.configs.set(name, r.now, nil)
	r.tags.set(r.arn("endpoint-config", name), r.now, nil)
	return &sdk.DeleteEndpointConfigOutput{}, nil
}

// endpointOn names an endpoint whose live or pending config this is.
func (r *region) endpointOn(config string) string {
	for _, endpoint := range r.endpoints.all(r.now) {
		pending := endpoint.PendingDeploymentSummary
		if *endpoint.EndpointConfigName == config || pending != nil && *pending.EndpointConfigName == config {
			return *endpoint.EndpointName
		}
	}
	return ""
}
