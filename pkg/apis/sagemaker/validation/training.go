package validation

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	secondsInDay = 24 * 60 * 60
	// arnPrefix may precede the name of an algorithm or a model package.
	arnPrefix = `(arn:aws[a-z\-]*:sagemaker:[a-z0-9\-]*:[0-9]{12}:[a-z\-]*/)?`
)

var (
	inputModes = []string{"File", "Pipe", "FastFile"}

	metricName    = upTo(255)
	directory     = upTo(4096)
	algorithmName = matching(170, arnPrefix+namePattern, "give the name or ARN of a SageMaker algorithm")
	fileSystemID  = matching(21, `fs-[0-9a-f]{8,}`, "give the ID of a file system, such as fs-0123456789abcdef0")
)

func (c *checker) definition(path *field.Path, definition *v1.TrainingJobDefinition) {
	c.requiredText(path.Child("roleArn"), definition.RoleARN, roleARN)
	c.literalPairs(path.Child("staticHyperParameters"), definition.StaticHyperParameters, 100, parameterText, upTo(2500))
	c.environment(path.Child("environment"), definition.Environment, 48, 512)
	c.algorithm(path.Child("algorithmSpecification"), definition.AlgorithmSpecification)
	c.channels(path.Child("inputDataConfig"), definition)
	c.instances(path, definition)
	c.stopping(path.Child("stoppingCondition"), definition.StoppingCondition, ptr.Deref(definition.EnableManagedSpotTraining, false))
	c.vpc(path.Child("vpcConfig"), definition.VPCConfig)
	if path, output := path.Child("outputDataConfig"), definition.OutputDataConfig; present(c, path, output) {
		c.requiredS3URI(path.Child("s3OutputPath"), output.S3OutputPath)
		c.text(path.Child("kmsKeyId"), output.KMSKeyID, kmsKey)
	}
	if checkpoints := definition.CheckpointConfig; checkpoints != nil {
		c.requiredS3URI(path.Child("checkpointConfig", "s3Uri"), checkpoints.S3URI)
		c.text(path.Child("checkpointConfig", "localPath"), checkpoints.LocalPath, directory)
	}
	if retries := definition.RetryStrategy; retries != nil {
		requiredBetween(c, path.Child("retryStrategy", "maximumRetryAttempts"), retries.MaximumRetryAttempts, 1, 30)
	}
}

func (c *checker) algorithm(path *field.Path, algorithm *v1.AlgorithmSpecification) {
	if !present(c, path, algorithm) {
		return
	}
	c.exactlyOne(path, "trainingImage", algorithm.TrainingImage != "", "algorithmName", algorithm.AlgorithmName != "")
	c.text(path.Child("trainingImage"), algorithm.TrainingImage, imageName)
	c.text(path.Child("algorithmName"), algorithm.AlgorithmName, algorithmName)
	c.requiredEnum(path.Child("trainingInputMode"), algorithm.TrainingInputMode, inputModes...)
	path = path.Child("metricDefinitions")
	c.items(path, len(algorithm.MetricDefinitions), 0, 40)
	names := sets.New[string]()
	for i, metric := range algorithm.MetricDefinitions {
		c.requiredText(path.Index(i).Child("name"), metric.Name, metricName)
		c.Unique(path.Index(i).Child("name"), metric.Name, names)
		// SageMaker's regular expression syntax is not published, so the expression is not compiled.
		if regex := path.Index(i).Child("regex"); c.requiredText(regex, metric.Regex, upTo(500)) && !strings.Contains(metric.Regex, "(") {
			c.Warn(regex, "has no group to capture the value")
		}
	}
}

func (c *checker) channels(path *field.Path, definition *v1.TrainingJobDefinition) {
	if definition.InputDataConfig != nil {
		c.items(path, len(definition.InputDataConfig), 1, 20)
	}
	names := sets.New[string]()
	for i, channel := range definition.InputDataConfig {
		path := path.Index(i)
		c.requiredText(path.Child("channelName"), channel.ChannelName, channelName)
		c.Unique(path.Child("channelName"), channel.ChannelName, names)
		c.text(path.Child("contentType"), channel.ContentType, upTo(256))
		c.enum(path.Child("compressionType"), channel.CompressionType, "None", "Gzip")
		c.enum(path.Child("recordWrapperType"), channel.RecordWrapperType, "None", "RecordIO")
		c.enum(path.Child("inputMode"), channel.InputMode, inputModes...)
		if channel.ShuffleConfig != nil {
			present(c, path.Child("shuffleConfig", "seed"), channel.ShuffleConfig.Seed)
		}
		if path, source := path.Child("dataSource"), channel.DataSource; present(c, path, source) {
			c.exactlyOne(path, "s3DataSource", source.S3DataSource != nil, "fileSystemDataSource", source.FileSystemDataSource != nil)
			c.s3Source(path.Child("s3DataSource"), source.S3DataSource)
			c.fileSystemSource(path.Child("fileSystemDataSource"), source.FileSystemDataSource, definition.VPCConfig)
		}
	}
}

func (c *checker) s3Source(path *field.Path, source *v1.S3DataSource) {
	if source == nil {
		return
	}
	c.requiredS3URI(path.Child("s3Uri"), source.S3URI)
	c.requiredEnum(path.Child("s3DataType"), source.S3DataType, "S3Prefix", "ManifestFile", "AugmentedManifestFile", "Converse")
	c.enum(path.Child("s3DataDistributionType"), source.S3DataDistributionType, "FullyReplicated", "ShardedByS3Key")
	c.items(path.Child("attributeNames"), len(source.AttributeNames), 0, 16)
	c.distinctTexts(path.Child("attributeNames"), source.AttributeNames, upTo(256))
}

func (c *checker) fileSystemSource(path *field.Path, source *v1.FileSystemDataSource, vpc *v1.VPCConfig) {
	if source == nil {
		return
	}
	c.requiredText(path.Child("fileSystemId"), source.FileSystemID, fileSystemID)
	c.requiredEnum(path.Child("fileSystemType"), source.FileSystemType, "EFS", "FSxLustre")
	c.requiredEnum(path.Child("fileSystemAccessMode"), source.FileSystemAccessMode, "ro", "rw")
	c.requiredText(path.Child("directoryPath"), source.DirectoryPath, directory)
	if vpc == nil {
		c.Warn(path, "trials cannot reach a file system without vpcConfig")
	}
}

func (c *checker) instances(path *field.Path, definition *v1.TrainingJobDefinition) {
	fixed, choices := definition.ResourceConfig, definition.HyperParameterTuningResourceConfig
	c.exactlyOne(path, "resourceConfig", fixed != nil, "hyperParameterTuningResourceConfig", choices != nil)
	if path := path.Child("resourceConfig"); fixed != nil {
		instanceTypeAndCount(c, path, fixed.InstanceType, fixed.InstanceCount)
		between(c, path.Child("volumeSizeInGB"), fixed.VolumeSizeInGB, 0, maxInt32)
		c.text(path.Child("volumeKmsKeyId"), fixed.VolumeKMSKeyID, kmsKey)
	}
	if path := path.Child("hyperParameterTuningResourceConfig"); choices != nil {
		c.enum(path.Child("allocationStrategy"), choices.AllocationStrategy, "Prioritized")
		c.text(path.Child("volumeKmsKeyId"), choices.VolumeKMSKeyID, kmsKey)
		c.exactlyOne(path, "instanceConfigs", len(choices.InstanceConfigs) > 0, "instanceType", choices.InstanceType != "")
		if choices.InstanceType != "" {
			instanceTypeAndCount(c, path, choices.InstanceType, choices.InstanceCount)
			between(c, path.Child("volumeSizeInGB"), choices.VolumeSizeInGB, 0, maxInt32)
		} else {
			c.forbidIf(choices.InstanceCount != nil, path.Child("instanceCount"), "needs instanceType")
			c.forbidIf(choices.VolumeSizeInGB != nil, path.Child("volumeSizeInGB"), "needs instanceType")
		}
		c.items(path.Child("instanceConfigs"), len(choices.InstanceConfigs), 0, 6)
		for i, choice := range choices.InstanceConfigs {
			path := path.Child("instanceConfigs").Index(i)
			instanceTypeAndCount(c, path, choice.InstanceType, choice.InstanceCount)
			requiredBetween(c, path.Child("volumeSizeInGB"), choice.VolumeSizeInGB, 1, maxInt32)
		}
	}
}

func instanceTypeAndCount[N int32 | int64](c *checker, path *field.Path, instanceType string, count *N) {
	c.requiredInstanceType(path.Child("instanceType"), instanceType)
	requiredBetween(c, path.Child("instanceCount"), count, 1, maxInt32)
}

func (c *checker) stopping(path *field.Path, stopping *v1.StoppingCondition, spot bool) {
	if !present(c, path, stopping) {
		return
	}
	between(c, path.Child("maxRuntimeInSeconds"), stopping.MaxRuntimeInSeconds, 1, 28*secondsInDay)
	runtime := ptr.Deref(stopping.MaxRuntimeInSeconds, secondsInDay)
	path, wait := path.Child("maxWaitTimeInSeconds"), stopping.MaxWaitTimeInSeconds
	if spot && wait == nil {
		c.Reject(field.Required(path, "enableManagedSpotTraining needs it"))
	}
	c.forbidIf(!spot && wait != nil, path, "needs enableManagedSpotTraining")
	if between(c, path, wait, 1, maxInt32) && *wait < runtime {
		c.Reject(field.Invalid(path, *wait, fmt.Sprintf("must be at least maxRuntimeInSeconds, %d", runtime)))
	}
}
