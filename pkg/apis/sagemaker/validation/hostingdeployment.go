package validation

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/check"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var (
	endpointNamePath = specPath.Child("endpointName")
	variantsPath     = specPath.Child("productionVariants")
	shadowsPath      = specPath.Child("shadowProductionVariants")

	amiVersion = matching(128, `[a-z0-9][a-z0-9.-]*`, "give a version in lower case, such as al2-ami-sagemaker-inference-gpu-3-1")
	// Source: volume_size_supported in the SageMaker Python SDK.
	localDisks = regexp.MustCompile(`^ml\.([a-z]+[0-9]+[a-z]*d|g5|g6|p5|trn1)`)
)

// ValidateHostingDeployment finds the errors that SageMaker would reject, or that could never work.
func ValidateHostingDeployment(deployment *v1.HostingDeployment) check.Findings {
	var c checker
	spec := &deployment.Spec
	c.common(&spec.CommonSpec)
	c.text(endpointNamePath, spec.EndpointName, resourceName)
	if ptr.Deref(spec.AdoptExisting, false) && spec.EndpointName == "" {
		c.Reject(field.Required(endpointNamePath, "adoptExisting needs the name of the endpoint to take over"))
	}
	c.text(specPath.Child("kmsKeyId"), spec.KMSKeyID, kmsKey)
	c.text(specPath.Child("redeploy"), spec.Redeploy, upTo(256))
	c.variants(spec, c.models(spec))
	c.serverlessEndpoint(spec)
	c.retainedProperties(spec)
	c.async(specPath.Child("asyncInferenceConfig"), spec.AsyncInferenceConfig)
	c.capture(specPath.Child("dataCaptureConfig"), spec.DataCaptureConfig)
	c.guardrails(spec)
	return c.Findings
}

// ValidateHostingDeploymentChange rejects the edits that could not take effect.
func ValidateHostingDeploymentChange(deployment, old *v1.HostingDeployment) field.ErrorList {
	spec, was := &deployment.Spec, &old.Spec
	var c checker
	c.Reject(immutableLocation(&spec.CommonSpec, &was.CommonSpec, endpointNamePath, spec.EndpointName, was.EndpointName, old.Status.EndpointName)...)
	onInstances := old.Status.EndpointStatus != "Failed" && slices.ContainsFunc(old.Status.ProductionVariants,
		func(live v1.ProductionVariantSummary) bool { return ptr.Deref(live.CurrentInstanceCount, 0) > 0 })
	if i := slices.IndexFunc(spec.ProductionVariants, v1.ProductionVariant.IsServerless); i >= 0 && !slices.ContainsFunc(was.ProductionVariants, v1.ProductionVariant.IsServerless) {
		c.forbidIf(onInstances, variantsPath.Index(i).Child("serverlessConfig"),
			"SageMaker cannot make an endpoint on instances serverless; create another object")
	}
	if exists := old.Status.EndpointARN != "" && old.Status.EndpointStatus != "Failed"; exists {
		// Source: aws/sagemaker-python-sdk#3124. An edit that added the field and was not rolled out can be reverted.
		// The old spec is live unless a rollout is pending. Status.Asynchronous describes the endpoint as it is in AWS.
		live := old.Status.PendingRollout == nil || old.Status.Asynchronous
		c.forbidIf(live && was.AsyncInferenceConfig != nil && spec.AsyncInferenceConfig == nil, specPath.Child("asyncInferenceConfig"),
			"SageMaker cannot remove it from an endpoint; create another object")
		c.renamedVariants(spec, old)
	}
	return c.Errors
}

func (c *checker) variants(spec *v1.HostingDeploymentSpec, models sets.Set[string]) {
	c.items(variantsPath, len(spec.ProductionVariants), 1, 10)
	c.items(shadowsPath, len(spec.ShadowProductionVariants), 0, 1)
	c.forbidIf(len(spec.ShadowProductionVariants) > 0 && len(spec.ProductionVariants) > 1, shadowsPath, "needs exactly one production variant")
	names, served := sets.New[string](), sets.New[string]()
	each := func(path *field.Path, variants []v1.ProductionVariant) {
		for i, variant := range variants {
			path := path.Index(i)
			c.requiredText(path.Child("variantName"), variant.VariantName, resourceName)
			c.Unique(path.Child("variantName"), variant.VariantName, names)
			if c.requiredText(path.Child("modelName"), variant.ModelName, modelName) && !models.Has(variant.ModelName) {
				c.Reject(undefined(path.Child("modelName"), variant.ModelName, "a name in spec.models", models))
			}
			served.Insert(variant.ModelName)
			between(c, path.Child("initialVariantWeight"), variant.InitialVariantWeight, 0, maxInt32)
			if variant.IsServerless() {
				c.serverlessVariant(path, variant)
			} else {
				c.instanceVariant(path, variant)
			}
		}
	}
	each(variantsPath, spec.ProductionVariants)
	each(shadowsPath, spec.ShadowProductionVariants)
	for i, variant := range spec.ProductionVariants {
		c.autoscaling(variantsPath.Index(i).Child("autoscaling"), variant, spec.AsyncInferenceConfig != nil)
	}
	for i, variant := range spec.ShadowProductionVariants {
		c.forbidIf(variant.Autoscaling != nil, shadowsPath.Index(i).Child("autoscaling"), "is supported only for production variants")
	}

	hasTraffic := func(variant v1.ProductionVariant) bool { return ptr.Deref(variant.InitialVariantWeight, 1) != 0 }
	if len(spec.ProductionVariants) > 0 && !slices.ContainsFunc(spec.ProductionVariants, hasTraffic) {
		c.Reject(field.Invalid(variantsPath.Index(0).Child("initialVariantWeight"), 0, "at least one variant needs a weight above 0"))
	}
	for i, model := range spec.Models {
		if !served.Has(model.Name) {
			c.Warn(modelsPath.Index(i), "no variant serves %q", model.Name)
		}
	}
}

func (c *checker) instanceVariant(path *field.Path, variant v1.ProductionVariant) {
	c.requiredInstanceType(path.Child("instanceType"), variant.InstanceType)
	requiredBetween(c, path.Child("initialInstanceCount"), variant.InitialInstanceCount, 1, maxInt32)
	between(c, path.Child("volumeSizeInGB"), variant.VolumeSizeInGB, 1, 512)
	c.forbidIf(variant.VolumeSizeInGB != nil && localDisks.MatchString(variant.InstanceType), path.Child("volumeSizeInGB"),
		variant.InstanceType+" has local disks, and SageMaker attaches no volume to it; remove the field")
	between(c, path.Child("modelDataDownloadTimeoutInSeconds"), variant.ModelDataDownloadTimeoutInSeconds, 60, 3600)
	between(c, path.Child("containerStartupHealthCheckTimeoutInSeconds"), variant.ContainerStartupHealthCheckTimeoutInSeconds, 60, 3600)
	c.text(path.Child("inferenceAmiVersion"), variant.InferenceAMIVersion, amiVersion)
	if c.text(path.Child("acceleratorType"), variant.AcceleratorType, instanceType) {
		c.Warn(path.Child("acceleratorType"), "AWS has withdrawn Elastic Inference")
	}
	if variant.RoutingConfig != nil {
		c.requiredOpenEnum(path.Child("routingConfig", "routingStrategy"), variant.RoutingConfig.RoutingStrategy,
			"LEAST_OUTSTANDING_REQUESTS", "RANDOM", "PREFIX_AWARE", "KV_AWARE")
	}
}

const notServerless = "cannot be combined with serverlessConfig"

func (c *checker) serverlessVariant(path *field.Path, variant v1.ProductionVariant) {
	c.forbidIf(variant.InstanceType != "", path.Child("instanceType"), notServerless)
	c.forbidIf(variant.InitialInstanceCount != nil, path.Child("initialInstanceCount"), notServerless)
	c.forbidIf(variant.AcceleratorType != "", path.Child("acceleratorType"), notServerless)
	c.forbidIf(variant.VolumeSizeInGB != nil, path.Child("volumeSizeInGB"), notServerless)
	c.forbidIf(variant.InferenceAMIVersion != "", path.Child("inferenceAmiVersion"), notServerless)
	c.forbidIf(variant.RoutingConfig != nil, path.Child("routingConfig"), notServerless)
	between(c, path.Child("modelDataDownloadTimeoutInSeconds"), variant.ModelDataDownloadTimeoutInSeconds, 60, 3600)
	between(c, path.Child("containerStartupHealthCheckTimeoutInSeconds"), variant.ContainerStartupHealthCheckTimeoutInSeconds, 60, 3600)

	path, size := path.Child("serverlessConfig"), variant.ServerlessConfig
	if memory := path.Child("memorySizeInMB"); requiredBetween(c, memory, size.MemorySizeInMB, 1024, 6144) && *size.MemorySizeInMB%1024 != 0 {
		c.Reject(field.Invalid(memory, *size.MemorySizeInMB, "must be a multiple of 1024"))
	}
	if requiredBetween(c, path.Child("maxConcurrency"), size.MaxConcurrency, 1, 200) {
		between(c, path.Child("provisionedConcurrency"), size.ProvisionedConcurrency, 1, *size.MaxConcurrency)
	}
}

// serverlessEndpoint follows "Feature exclusions" on the page Serverless Inference in the SageMaker developer guide.
func (c *checker) serverlessEndpoint(spec *v1.HostingDeploymentSpec) {
	if !slices.ContainsFunc(spec.ProductionVariants, v1.ProductionVariant.IsServerless) {
		return
	}
	c.forbidIf(spec.AsyncInferenceConfig != nil, specPath.Child("asyncInferenceConfig"), notServerless)
	for i, model := range spec.Models {
		if !slices.ContainsFunc(spec.ProductionVariants, func(v v1.ProductionVariant) bool { return v.IsServerless() && v.ModelName == model.Name }) {
			continue
		}
		path := modelsPath.Index(i)
		c.forbidIf(model.VPCConfig != nil, path.Child("vpcConfig"), notServerless)
		c.forbidIf(ptr.Deref(model.EnableNetworkIsolation, false), path.Child("enableNetworkIsolation"), notServerless)
		c.forbidIf(len(model.Containers) > 1, path.Child("containers"), "several containers "+notServerless)
		for j, container := range model.Containers {
			path := path.Child("containers").Index(j)
			c.forbidIf(container.Mode == "MultiModel", path.Child("mode"), "MultiModel "+notServerless)
			c.forbidIf(container.ImageConfig != nil && container.ImageConfig.RepositoryAccessMode == "Vpc", path.Child("imageConfig"), "a private registry "+notServerless)
		}
	}
	if spec.DataCaptureConfig != nil {
		c.Warn(specPath.Child("dataCaptureConfig"), "serverless endpoints may not support it")
	}
	if len(spec.ProductionVariants)+len(spec.ShadowProductionVariants) > 1 {
		c.Warn(variantsPath, "serverless endpoints may not support several variants")
	}
}

func (c *checker) retainedProperties(spec *v1.HostingDeploymentSpec) {
	path := specPath.Child("excludeRetainedVariantProperties")
	c.items(path, len(spec.ExcludeRetainedVariantProperties), 0, 3)
	seen := sets.New[string]()
	for i, property := range spec.ExcludeRetainedVariantProperties {
		path := path.Index(i).Child("variantPropertyType")
		c.requiredEnum(path, property.VariantPropertyType, "DesiredInstanceCount", "DesiredWeight", "DataCaptureConfig")
		c.Unique(path, property.VariantPropertyType, seen)
	}
	if seen.Len() > 0 && !ptr.Deref(spec.RetainAllVariantProperties, true) {
		c.Warn(path, "has no effect while retainAllVariantProperties is false")
	}
}
