package emulator

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// checkUpdate applies the rules that compare the live config with the new one.
func (r *region) checkUpdate(name string, old, next *sdk.DescribeEndpointConfigOutput, guardrails *types.DeploymentConfig) *Error {
	// Developer guide, "Serverless Inference".
	if old.ProductionVariants[0].ServerlessConfig == nil && next.ProductionVariants[0].ServerlessConfig != nil {
		return invalid("An endpoint on instances cannot be updated to a serverless one.")
	}
	// aws/sagemaker-python-sdk#3124.
	if old.AsyncInferenceConfig != nil && next.AsyncInferenceConfig == nil {
		return invalid("AsyncInferenceConfig cannot be removed from an endpoint.")
	}
	// Developer guide, "Update or delete endpoints that use automatic scaling".
	for _, variant := range old.ProductionVariants {
		unchanged := false
		for _, other := range next.ProductionVariants {
			unchanged = unchanged || *other.VariantName == *variant.VariantName && other.InstanceType == variant.InstanceType
		}
		if !unchanged && r.targets.at(resourceID(name, *variant.VariantName), r.now) != nil {
			return invalid(`The variant(s) "[%s]" must be deregistered as scalable targets with Application Auto Scaling `+
				"before they can be removed or have their instance type updated.", *variant.VariantName)
		}
	}
	return r.checkGuardrails(name, next, guardrails)
}

// checkGuardrails rejects the step sizes that the API reference of TrafficRoutingConfig and RollingUpdatePolicy excludes.
// For the features on the developer guide's page "Exclusions", AWS accepts the request and shifts all traffic at once.
func (r *region) checkGuardrails(name string, config *sdk.DescribeEndpointConfigOutput, guardrails *types.DeploymentConfig) *Error {
	if guardrails == nil {
		return nil
	}
	var instances int32
	for _, variant := range config.ProductionVariants {
		instances += aws.ToInt32(variant.InitialInstanceCount)
		unsupportedRolling := guardrails.RollingUpdatePolicy != nil && (len(config.ProductionVariants) > 1 || variant.ServerlessConfig != nil)
		if unsupportedRolling || variant.AcceleratorType != "" || strings.HasPrefix(string(variant.InstanceType), "ml.inf1.") {
			// An unsafe call is one that AWS accepts, but that damages a live endpoint.
			r.recordUnsafeCall("endpoint %s ignored its guardrails, and shifted all traffic at once", name)
		}
	}
	outside := func(size *types.CapacitySize, minPercent int32) bool {
		if size == nil {
			return false
		}
		whole := int32(100)
		if size.Type == types.CapacitySizeTypeInstanceCount {
			whole = instances
		}
		return 100**size.Value < minPercent*whole || 100**size.Value > 50*whole
	}
	if policy := guardrails.BlueGreenUpdatePolicy; policy != nil &&
		(outside(policy.TrafficRoutingConfiguration.CanarySize, 0) || outside(policy.TrafficRoutingConfiguration.LinearStepSize, 10)) {
		return invalid("The size of a traffic shifting step is outside its range.")
	}
	if policy := guardrails.RollingUpdatePolicy; policy != nil && outside(policy.MaximumBatchSize, 5) {
		return invalid("MaximumBatchSize must be between 5%% and 50%% of the variant's instance count.")
	}
	return nil
}
