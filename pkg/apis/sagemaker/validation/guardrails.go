package validation

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var guardrailsPath = specPath.Child("deploymentConfig")

const allAtOnce = "SageMaker would ignore it and shift all traffic at once"

// guardrails checks deploymentConfig, which AWS calls deployment guardrails.
// It takes its limits from the API reference of TrafficRoutingConfig and RollingUpdatePolicy.
func (c *checker) guardrails(spec *v1.HostingDeploymentSpec) {
	config := spec.DeploymentConfig
	if config == nil {
		return
	}
	c.guardrailExclusions(spec)
	if path, policy := guardrailsPath.Child("blueGreenUpdatePolicy"), config.BlueGreenUpdatePolicy; policy != nil {
		between(c, path.Child("terminationWaitInSeconds"), policy.TerminationWaitInSeconds, 0, 3600)
		between(c, path.Child("maximumExecutionTimeoutInSeconds"), policy.MaximumExecutionTimeoutInSeconds, 600, 28800)
		c.trafficShift(path.Child("trafficRoutingConfiguration"), policy.TrafficRoutingConfiguration, spec)
	}
	if path, policy := guardrailsPath.Child("rollingUpdatePolicy"), config.RollingUpdatePolicy; policy != nil {
		c.forbidIf(config.BlueGreenUpdatePolicy != nil, path, "give this or blueGreenUpdatePolicy, not both")
		requiredBetween(c, path.Child("waitIntervalInSeconds"), policy.WaitIntervalInSeconds, 0, 3600)
		between(c, path.Child("maximumExecutionTimeoutInSeconds"), policy.MaximumExecutionTimeoutInSeconds, 600, 28800)
		present(c, path.Child("maximumBatchSize"), policy.MaximumBatchSize)
		c.stepSize(path.Child("maximumBatchSize"), policy.MaximumBatchSize, 5, 50, spec)
		c.stepSize(path.Child("rollbackMaximumBatchSize"), policy.RollbackMaximumBatchSize, 1, 100, spec)
	}
	if path, rollback := guardrailsPath.Child("autoRollbackConfiguration", "alarms"), config.AutoRollbackConfiguration; rollback != nil {
		c.items(path, len(rollback.Alarms), 1, 10)
		names := sets.New[string]()
		for i, alarm := range rollback.Alarms {
			c.requiredText(path.Index(i).Child("alarmName"), alarm.AlarmName, upTo(255))
			c.Unique(path.Index(i).Child("alarmName"), alarm.AlarmName, names)
		}
	}
}

// guardrailExclusions follows the page "Exclusions" under deployment guardrails in the SageMaker developer guide.
func (c *checker) guardrailExclusions(spec *v1.HostingDeploymentSpec) {
	for _, variant := range spec.ProductionVariants {
		if strings.HasPrefix(variant.InstanceType, "ml.inf1.") || variant.AcceleratorType != "" {
			c.Reject(field.Forbidden(guardrailsPath, "does not support Inf1 instances or Elastic Inference: "+allAtOnce))
			break
		}
	}
	unsupported := len(spec.ProductionVariants) > 1 || slices.ContainsFunc(spec.ProductionVariants, v1.ProductionVariant.IsServerless)
	c.forbidIf(unsupported && spec.DeploymentConfig.RollingUpdatePolicy != nil, guardrailsPath.Child("rollingUpdatePolicy"),
		"does not support several variants or serverless ones: "+allAtOnce)
}

// renamedVariants rejects a rename under guardrails, which compare the old and new fleets by variant name.
func (c *checker) renamedVariants(spec *v1.HostingDeploymentSpec, old *v1.HostingDeployment) {
	live, before, after := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, variant := range old.Status.ProductionVariants {
		live.Insert(variant.VariantName)
	}
	for _, variant := range old.Spec.ProductionVariants {
		before.Insert(variant.VariantName)
	}
	for _, variant := range spec.ProductionVariants {
		after.Insert(variant.VariantName)
	}
	unchanged := before.Equal(after) && old.Spec.DeploymentConfig != nil
	if spec.DeploymentConfig == nil || unchanged || after.IsSuperset(live) {
		return
	}
	for i, variant := range spec.ProductionVariants {
		c.forbidIf(!live.Has(variant.VariantName), variantsPath.Index(i).Child("variantName"),
			"a variant cannot be renamed under deploymentConfig; keep its name, or remove deploymentConfig for this edit")
	}
}

func (c *checker) trafficShift(path *field.Path, shift *v1.TrafficRoutingConfiguration, spec *v1.HostingDeploymentSpec) {
	if !present(c, path, shift) {
		return
	}
	c.requiredEnum(path.Child("type"), shift.Type, "ALL_AT_ONCE", "CANARY", "LINEAR")
	requiredBetween(c, path.Child("waitIntervalInSeconds"), shift.WaitIntervalInSeconds, 0, 3600)
	step := func(name, neededBy string, size *v1.CapacitySize, minPercent int32) {
		if shift.Type == neededBy {
			present(c, path.Child(name), size)
		}
		c.forbidIf(shift.Type != neededBy && size != nil, path.Child(name), "needs the type "+neededBy)
		c.stepSize(path.Child(name), size, minPercent, 50, spec)
	}
	step("canarySize", "CANARY", shift.CanarySize, 1)
	step("linearStepSize", "LINEAR", shift.LinearStepSize, 10)
}

func (c *checker) stepSize(path *field.Path, size *v1.CapacitySize, minPercent, maxPercent int32, spec *v1.HostingDeploymentSpec) {
	if size == nil {
		return
	}
	c.requiredEnum(path.Child("type"), size.Type, "INSTANCE_COUNT", "CAPACITY_PERCENT")
	path = path.Child("value")
	if size.Type == "CAPACITY_PERCENT" {
		requiredBetween(c, path, size.Value, minPercent, maxPercent)
		return
	}
	if !requiredBetween(c, path, size.Value, 1, maxInt32) {
		return
	}
	// With autoscaling, the step is valid if it fits some size of the fleet.
	var smallest, largest int64
	for _, variant := range spec.ProductionVariants {
		low, high := ptr.Deref(variant.InitialInstanceCount, 0), ptr.Deref(variant.InitialInstanceCount, 0)
		if bounds := variant.Autoscaling; bounds != nil && !variant.IsServerless() {
			low, high = int64(ptr.Deref(bounds.MinCapacity, 0)), int64(ptr.Deref(bounds.MaxCapacity, 0))
		}
		smallest, largest = smallest+low, largest+high
	}
	switch percent := 100 * int64(*size.Value); {
	case largest > 0 && percent > int64(maxPercent)*largest:
		c.Reject(field.Invalid(path, *size.Value, fmt.Sprintf("must be at most %d%% of the fleet's %d instances", maxPercent, largest)))
	case minPercent > 1 && percent < int64(minPercent)*smallest:
		c.Reject(field.Invalid(path, *size.Value, fmt.Sprintf("must be at least %d%% of the fleet's %d instances", minPercent, smallest)))
	}
}
