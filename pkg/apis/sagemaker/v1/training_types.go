package v1

// TrainingJobDefinition describes the training jobs (trials) that a tuning job runs.
type TrainingJobDefinition struct {
	// definitionName tells several definitions apart: up to 64 letters, digits and inner hyphens.
	// +optional
	DefinitionName string `json:"definitionName,omitempty"`
	// tuningObjective is this definition's metric. Each of trainingJobDefinitions needs it.
	// +optional
	TuningObjective *Objective `json:"tuningObjective,omitempty"`
	// hyperParameterRanges are this definition's ranges. Each of trainingJobDefinitions needs them.
	// +optional
	HyperParameterRanges *ParameterRanges `json:"hyperParameterRanges,omitempty"`
	// staticHyperParameters are the same in every trial. At most 100, with names of up to 256 characters and values of up
	// to 2500.
	// +optional
	// +listType=atomic
	StaticHyperParameters []KeyValuePair `json:"staticHyperParameters,omitzero"`
	// algorithmSpecification is what to run.
	// +required
	AlgorithmSpecification *AlgorithmSpecification `json:"algorithmSpecification,omitempty"`
	// roleArn is the IAM role that trials run as, such as arn:aws:iam::123456789012:role/training.
	// +required
	RoleARN string `json:"roleArn"`
	// inputDataConfig lists 1 to 20 inputs.
	// +optional
	// +listType=atomic
	InputDataConfig []Channel `json:"inputDataConfig,omitzero"`
	// outputDataConfig says where trained models go.
	// +required
	OutputDataConfig *OutputDataConfig `json:"outputDataConfig,omitempty"`
	// resourceConfig gives the instances of one trial. Give this or hyperParameterTuningResourceConfig.
	// +optional
	ResourceConfig *ResourceConfig `json:"resourceConfig,omitempty"`
	// hyperParameterTuningResourceConfig gives instance types to fall back on when capacity is short.
	// +optional
	HyperParameterTuningResourceConfig *TuningResourceConfig `json:"hyperParameterTuningResourceConfig,omitempty"`
	// stoppingCondition caps the time of one trial.
	// +required
	StoppingCondition *StoppingCondition `json:"stoppingCondition,omitempty"`
	// vpcConfig connects trials to a VPC.
	// +optional
	VPCConfig *VPCConfig `json:"vpcConfig,omitempty"`
	// checkpointConfig keeps checkpoints in S3, so that an interrupted trial can resume.
	// +optional
	CheckpointConfig *CheckpointConfig `json:"checkpointConfig,omitempty"`
	// enableNetworkIsolation cuts the containers off from the network. The default is false.
	// +optional
	EnableNetworkIsolation *bool `json:"enableNetworkIsolation,omitempty"`
	// enableInterContainerTrafficEncryption encrypts traffic between a trial's instances. The default is false.
	// +optional
	EnableInterContainerTrafficEncryption *bool `json:"enableInterContainerTrafficEncryption,omitempty"`
	// enableManagedSpotTraining runs trials on spot instances, and needs stoppingCondition.maxWaitTimeInSeconds. The
	// default is false.
	// +optional
	EnableManagedSpotTraining *bool `json:"enableManagedSpotTraining,omitempty"`
	// environment holds up to 48 environment variables, with names and values of up to 512 characters.
	// +optional
	// +listType=atomic
	Environment []KeyValuePair `json:"environment,omitzero"`
	// retryStrategy repeats a trial that fails with an internal error of SageMaker.
	// +optional
	RetryStrategy *RetryStrategy `json:"retryStrategy,omitempty"`
}

// AlgorithmSpecification names the training code.
type AlgorithmSpecification struct {
	// trainingImage is the container image, at most 255 characters. Give this or algorithmName.
	// +optional
	TrainingImage string `json:"trainingImage,omitempty"`
	// algorithmName is the name or ARN of a SageMaker algorithm resource, at most 170 characters.
	// +optional
	AlgorithmName string `json:"algorithmName,omitempty"`
	// trainingInputMode is how data reaches the container: File, Pipe or FastFile.
	// +required
	TrainingInputMode string `json:"trainingInputMode"`
	// metricDefinitions are up to 40 metrics to read from the log. Built-in algorithms bring their own.
	// +optional
	// +listType=atomic
	MetricDefinitions []MetricDefinition `json:"metricDefinitions,omitzero"`
}

// MetricDefinition finds a metric in a trial's log.
type MetricDefinition struct {
	// name is unique, and at most 255 characters.
	// +required
	Name string `json:"name"`
	// regex captures the value in its first group. At most 500 characters.
	// +required
	Regex string `json:"regex"`
}

// Channel is one named input.
type Channel struct {
	// channelName is unique, and 1 to 64 letters, digits and ._-.
	// +required
	ChannelName string `json:"channelName"`
	// dataSource says where the data is.
	// +required
	DataSource *DataSource `json:"dataSource,omitempty"`
	// contentType is the MIME type, at most 256 characters.
	// +optional
	ContentType string `json:"contentType,omitempty"`
	// compressionType is None (the default) or Gzip.
	// +optional
	CompressionType string `json:"compressionType,omitempty"`
	// recordWrapperType is None (the default) or RecordIO.
	// +optional
	RecordWrapperType string `json:"recordWrapperType,omitempty"`
	// inputMode overrides trainingInputMode: File, Pipe or FastFile.
	// +optional
	InputMode string `json:"inputMode,omitempty"`
	// shuffleConfig shuffles the S3 objects in every epoch.
	// +optional
	ShuffleConfig *ShuffleConfig `json:"shuffleConfig,omitempty"`
}

// DataSource is exactly one place to read from.
type DataSource struct {
	// s3DataSource reads from S3.
	// +optional
	S3DataSource *S3DataSource `json:"s3DataSource,omitempty"`
	// fileSystemDataSource mounts a file system, which needs vpcConfig.
	// +optional
	FileSystemDataSource *FileSystemDataSource `json:"fileSystemDataSource,omitempty"`
}

// S3DataSource is training data in S3.
type S3DataSource struct {
	// s3DataType says what s3Uri names: S3Prefix, ManifestFile, AugmentedManifestFile or Converse.
	// +required
	S3DataType string `json:"s3DataType"`
	// s3Uri is an s3:// or https:// location, at most 1024 characters.
	// +required
	S3URI string `json:"s3Uri"`
	// s3DataDistributionType is FullyReplicated (the default) or ShardedByS3Key.
	// +optional
	S3DataDistributionType string `json:"s3DataDistributionType,omitempty"`
	// attributeNames are up to 16 attributes to take from an augmented manifest.
	// +optional
	// +listType=atomic
	AttributeNames []string `json:"attributeNames,omitzero"`
}

// FileSystemDataSource is training data on EFS or FSx for Lustre.
type FileSystemDataSource struct {
	// fileSystemId is the file system, such as fs-0123456789abcdef0.
	// +required
	FileSystemID string `json:"fileSystemId"`
	// fileSystemType is EFS or FSxLustre.
	// +required
	FileSystemType string `json:"fileSystemType"`
	// fileSystemAccessMode is ro or rw.
	// +required
	FileSystemAccessMode string `json:"fileSystemAccessMode"`
	// directoryPath is the full path of the directory, at most 4096 characters.
	// +required
	DirectoryPath string `json:"directoryPath"`
}

// ShuffleConfig makes a shuffle repeatable.
type ShuffleConfig struct {
	// seed determines the order.
	// +required
	Seed *int64 `json:"seed,omitempty"`
}

// OutputDataConfig says where trained models go.
type OutputDataConfig struct {
	// s3OutputPath is an s3:// or https:// prefix, at most 1024 characters.
	// +required
	S3OutputPath string `json:"s3OutputPath"`
	// kmsKeyId is the ID, ARN or alias of the KMS key that encrypts them.
	// +optional
	KMSKeyID string `json:"kmsKeyId,omitempty"`
}

// ResourceConfig gives the instances of one trial.
type ResourceConfig struct {
	// instanceType is a training instance type, such as ml.m5.xlarge.
	// +required
	InstanceType string `json:"instanceType"`
	// instanceCount is at least 1.
	// +required
	InstanceCount *int64 `json:"instanceCount,omitempty"`
	// volumeSizeInGB is the storage of each instance. By default, and with 0, SageMaker chooses.
	// +optional
	VolumeSizeInGB *int64 `json:"volumeSizeInGB,omitempty"`
	// volumeKmsKeyId is the ID, ARN or alias of the KMS key that encrypts the storage.
	// +optional
	VolumeKMSKeyID string `json:"volumeKmsKeyId,omitempty"`
}

// TuningResourceConfig gives one instance type, or several in order of preference.
type TuningResourceConfig struct {
	// instanceType is a training instance type, such as ml.m5.xlarge. Give this or instanceConfigs.
	// +optional
	InstanceType string `json:"instanceType,omitempty"`
	// instanceCount is at least 1, and required with instanceType.
	// +optional
	InstanceCount *int32 `json:"instanceCount,omitempty"`
	// volumeSizeInGB is the storage of each instance of instanceType. By default, and with 0, SageMaker chooses.
	// +optional
	VolumeSizeInGB *int32 `json:"volumeSizeInGB,omitempty"`
	// instanceConfigs are 1 to 6 choices.
	// +optional
	// +listType=atomic
	InstanceConfigs []InstanceConfig `json:"instanceConfigs,omitzero"`
	// allocationStrategy is Prioritized, the default.
	// +optional
	AllocationStrategy string `json:"allocationStrategy,omitempty"`
	// volumeKmsKeyId is the ID, ARN or alias of the KMS key that encrypts the storage.
	// +optional
	VolumeKMSKeyID string `json:"volumeKmsKeyId,omitempty"`
}

// InstanceConfig is one choice of instances for a trial.
type InstanceConfig struct {
	// instanceType is a training instance type, such as ml.m5.xlarge.
	// +required
	InstanceType string `json:"instanceType"`
	// instanceCount is at least 1.
	// +required
	InstanceCount *int32 `json:"instanceCount,omitempty"`
	// volumeSizeInGB is the storage of each instance, at least 1.
	// +required
	VolumeSizeInGB *int32 `json:"volumeSizeInGB,omitempty"`
}

// StoppingCondition caps the time of one trial.
type StoppingCondition struct {
	// maxRuntimeInSeconds caps training, from 1 to 2419200 (28 days). The default is 86400.
	// +optional
	MaxRuntimeInSeconds *int64 `json:"maxRuntimeInSeconds,omitempty"`
	// maxWaitTimeInSeconds caps training and waiting for spot capacity together. It is for spot training only, and not
	// below maxRuntimeInSeconds.
	// +optional
	MaxWaitTimeInSeconds *int64 `json:"maxWaitTimeInSeconds,omitempty"`
}

// CheckpointConfig copies a directory to and from S3.
type CheckpointConfig struct {
	// s3Uri is an s3:// or https:// prefix, at most 1024 characters.
	// +required
	S3URI string `json:"s3Uri"`
	// localPath is the directory in the container. The default is /opt/ml/checkpoints/.
	// +optional
	LocalPath string `json:"localPath,omitempty"`
}

// RetryStrategy says how often to repeat a trial.
type RetryStrategy struct {
	// maximumRetryAttempts is from 1 to 30.
	// +required
	MaximumRetryAttempts *int32 `json:"maximumRetryAttempts,omitempty"`
}
