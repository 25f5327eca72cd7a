package validation

import (
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var (
	modelsPath = specPath.Child("models")

	// A name in spec.models is sanitized before it becomes part of a name in AWS.
	modelName        = upTo(253)
	modelPackageName = matching(176, arnPrefix+namePattern+`(/[0-9]{1,9})?`, "give the name or ARN of a model package")
	lambdaARN        = matching(2048, `arn:aws[a-z\-]*:lambda:[a-z0-9\-]+:\d{12}:function:\S+`, "give the ARN of a Lambda function")
)

// models returns the names that variants may use.
func (c *checker) models(spec *v1.HostingDeploymentSpec) sets.Set[string] {
	c.items(modelsPath, len(spec.Models), 1, math.MaxInt)
	names := sets.New[string]()
	for i, model := range spec.Models {
		path := modelsPath.Index(i)
		c.requiredText(path.Child("name"), model.Name, modelName)
		c.Unique(path.Child("name"), model.Name, names)
		c.requiredText(path.Child("executionRoleArn"), model.ExecutionRoleARN, roleARN)
		c.vpc(path.Child("vpcConfig"), model.VPCConfig)
		c.containers(path, model)
		if execution := model.InferenceExecutionConfig; execution != nil {
			c.requiredEnum(path.Child("inferenceExecutionConfig", "mode"), execution.Mode, "Serial", "Direct")
			c.forbidIf(len(model.Containers) == 1, path.Child("inferenceExecutionConfig"), "needs two or more containers")
		}
	}
	return names
}

func (c *checker) containers(modelPath *field.Path, model v1.Model) {
	path := modelPath.Child("containers")
	c.items(path, len(model.Containers), 1, 15)
	hostnames, hasMultiModel := sets.New[string](), false
	for i, container := range model.Containers {
		path := path.Index(i)
		c.container(path, container)
		c.Unique(path.Child("containerHostname"), container.ContainerHostname, hostnames)
		if container.Mode == "MultiModel" {
			c.forbidIf(hasMultiModel, path.Child("mode"), "at most one container of a model can be MultiModel")
			hasMultiModel = true
		}
	}
	// Source: the API reference of ContainerDefinition.ContainerHostname.
	if i := slices.IndexFunc(model.Containers, func(c v1.ContainerDefinition) bool { return c.ContainerHostname == "" }); i >= 0 && hostnames.Len() > 1 {
		c.Reject(field.Required(path.Index(i).Child("containerHostname"), "give it for all of a model's containers, or for none"))
	}
	if model.PrimaryContainer != "" && !hostnames.Has(model.PrimaryContainer) {
		c.Reject(undefined(modelPath.Child("primaryContainer"), model.PrimaryContainer, "a containerHostname of this model", hostnames.Delete("")))
	}
}

func (c *checker) container(path *field.Path, container v1.ContainerDefinition) {
	c.text(path.Child("containerHostname"), container.ContainerHostname, resourceName)
	c.exactlyOne(path, "image", container.Image != "", "modelPackageName", container.ModelPackageName != "")
	c.text(path.Child("image"), container.Image, imageName)
	c.text(path.Child("modelPackageName"), container.ModelPackageName, modelPackageName)
	c.enum(path.Child("mode"), container.Mode, "SingleModel", "MultiModel")
	c.environment(path.Child("environment"), container.Environment, 100, 1024)
	if path, config := path.Child("imageConfig"), container.ImageConfig; config != nil {
		c.requiredEnum(path.Child("repositoryAccessMode"), config.RepositoryAccessMode, "Platform", "Vpc")
		if auth := config.RepositoryAuthConfig; auth != nil {
			c.requiredText(path.Child("repositoryAuthConfig", "repositoryCredentialsProviderArn"), auth.RepositoryCredentialsProviderARN, lambdaARN)
		}
	}
	c.modelData(path, container)
}

func (c *checker) modelData(path *field.Path, container v1.ContainerDefinition) {
	urlPath, multiModel := path.Child("modelDataUrl"), container.Mode == "MultiModel"
	switch {
	case container.ModelDataURL != "":
		c.requiredS3URI(urlPath, container.ModelDataURL)
		if multiModel && !strings.HasSuffix(container.ModelDataURL, "/") {
			c.Warn(urlPath, "with the mode MultiModel this is a prefix, which normally ends with a slash")
		}
	case multiModel && container.ModelPackageName == "":
		c.Reject(field.Required(urlPath, "the mode MultiModel needs the S3 prefix that holds the models"))
	}
	if path, source := path.Child("modelDataFrom"), container.ModelDataFrom; source != nil {
		c.forbidIf(container.ModelDataURL != "" || container.ModelDataSource != nil || container.ModelPackageName != "" || multiModel, path,
			"cannot be combined with modelDataUrl, modelDataSource, modelPackageName or the mode MultiModel")
		if path := path.Child("tuningJobRef"); present(c, path, source.TuningJobRef) {
			c.requiredName(path.Child("name"), source.TuningJobRef.Name, utilvalidation.IsDNS1123Subdomain)
		}
	}
	if source := container.ModelDataSource; source != nil {
		c.forbidIf(container.ModelDataURL != "", path.Child("modelDataSource"), "give this or modelDataUrl, not both")
		c.s3ModelData(path.Child("modelDataSource", "s3DataSource"), source.S3DataSource)
	}
	path = path.Child("additionalModelDataSources")
	c.items(path, len(container.AdditionalModelDataSources), 0, 5)
	names := sets.New[string]()
	for i, source := range container.AdditionalModelDataSources {
		c.requiredText(path.Index(i).Child("channelName"), source.ChannelName, channelName)
		c.Unique(path.Index(i).Child("channelName"), source.ChannelName, names)
		c.s3ModelData(path.Index(i).Child("s3DataSource"), source.S3DataSource)
	}
}

func (c *checker) s3ModelData(path *field.Path, source *v1.S3ModelDataSource) {
	if !present(c, path, source) {
		return
	}
	c.requiredS3URI(path.Child("s3Uri"), source.S3URI)
	c.requiredEnum(path.Child("s3DataType"), source.S3DataType, "S3Prefix", "S3Object")
	c.requiredEnum(path.Child("compressionType"), source.CompressionType, "None", "Gzip")
	if source.S3DataType == "S3Prefix" {
		c.forbidIf(source.CompressionType == "Gzip", path.Child("compressionType"), "an S3Prefix needs None")
		if source.S3URI != "" && !strings.HasSuffix(source.S3URI, "/") {
			c.Reject(field.Invalid(path.Child("s3Uri"), source.S3URI, "an S3Prefix must end with a slash"))
		}
	}
	if source.ModelAccessConfig != nil {
		present(c, path.Child("modelAccessConfig", "acceptEula"), source.ModelAccessConfig.AcceptEULA)
	}
}
