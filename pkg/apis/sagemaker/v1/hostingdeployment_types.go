package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostingDeployment serves models from a SageMaker endpoint. It owns the endpoint, its configs and its models, and is
// Ready when the endpoint is in service as the spec describes it.
type HostingDeployment struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// spec is what should exist in SageMaker.
	// +required
	Spec HostingDeploymentSpec `json:"spec"`
	// status is what was last seen in SageMaker.
	// +optional
	Status HostingDeploymentStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostingDeploymentList is a list of HostingDeployments.
type HostingDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the objects.
	Items []HostingDeployment `json:"items"`
}

// HostingDeploymentSpec describes an endpoint. Tags, weights, counts, autoscaling and maxConcurrency change in place.
// Other edits to variants and models roll out a new fleet.
type HostingDeploymentSpec struct {
	CommonSpec `json:",inline"`
	// endpointName is the name in SageMaker: up to 63 letters, digits and inner hyphens. The default is made from the
	// object's name and UID, and shown in status.endpointName. It cannot be changed once something has been created.
	// +optional
	EndpointName string `json:"endpointName,omitempty"`
	// models are what the variants serve.
	// +required
	// +listType=atomic
	Models []Model `json:"models,omitzero"`
	// productionVariants are 1 to 10 variants that share the traffic.
	// +required
	// +listType=atomic
	ProductionVariants []ProductionVariant `json:"productionVariants,omitzero"`
	// shadowProductionVariants holds at most one variant that gets a copy of the traffic, and whose responses are not
	// returned. It needs exactly one production variant.
	// +optional
	// +listType=atomic
	ShadowProductionVariants []ProductionVariant `json:"shadowProductionVariants,omitzero"`
	// kmsKeyId is the ID, ARN or alias of the KMS key that encrypts the instances' storage.
	// +optional
	KMSKeyID string `json:"kmsKeyId,omitempty"`
	// asyncInferenceConfig makes the endpoint queue requests and write responses to S3. It cannot be removed later.
	// +optional
	AsyncInferenceConfig *AsyncInferenceConfig `json:"asyncInferenceConfig,omitempty"`
	// dataCaptureConfig copies a sample of requests and responses to S3.
	// +optional
	DataCaptureConfig *DataCaptureConfig `json:"dataCaptureConfig,omitempty"`
	// deploymentConfig says how later rollouts shift traffic, and which alarms roll them back.
	// +optional
	DeploymentConfig *DeploymentConfig `json:"deploymentConfig,omitempty"`
	// retainAllVariantProperties set to false makes each rollout reset live counts and weights to the spec's. By default,
	// and if true, a rollout keeps those that the edit has not changed. The count of a variant with autoscaling is always kept.
	// +optional
	RetainAllVariantProperties *bool `json:"retainAllVariantProperties,omitempty"`
	// excludeRetainedVariantProperties are up to 3 properties that each rollout resets to the spec's.
	// +optional
	// +listType=atomic
	ExcludeRetainedVariantProperties []VariantProperty `json:"excludeRetainedVariantProperties,omitzero"`
	// redeploy is any text of up to 256 characters, such as a date. Changing it rolls out a new fleet: to pull a moved
	// image tag, to use the new value of a Secret, or to retry a failed rollout.
	// +optional
	Redeploy string `json:"redeploy,omitempty"`
}

// VariantProperty names a live property of variants.
type VariantProperty struct {
	// variantPropertyType is DesiredInstanceCount, DesiredWeight or DataCaptureConfig.
	// +required
	VariantPropertyType string `json:"variantPropertyType"`
}

// ProductionVariant is a fleet of instances, or serverless capacity, that serves one model.
type ProductionVariant struct {
	// variantName is unique, and up to 63 letters, digits and inner hyphens.
	// +required
	VariantName string `json:"variantName"`
	// modelName is the name of an entry in spec.models.
	// +required
	ModelName string `json:"modelName"`
	// instanceType is a hosting instance type, such as ml.m5.large. It is required without serverlessConfig.
	// +optional
	InstanceType string `json:"instanceType,omitempty"`
	// initialInstanceCount is at least 1, and required without serverlessConfig. Editing it scales the fleet; a count that
	// someone else sets in AWS is left alone.
	// +optional
	InitialInstanceCount *int64 `json:"initialInstanceCount,omitempty"`
	// initialVariantWeight is the variant's share of the traffic, relative to the others: a whole number, so write 9 and 1
	// for 90% and 10%. The default is 1, and 0 means no traffic.
	// +optional
	InitialVariantWeight *int64 `json:"initialVariantWeight,omitempty"`
	// acceleratorType is an Elastic Inference accelerator. AWS has withdrawn those.
	// +optional
	AcceleratorType string `json:"acceleratorType,omitempty"`
	// serverlessConfig serves without instances. An endpoint that runs on instances cannot change to it.
	// +optional
	ServerlessConfig *ServerlessConfig `json:"serverlessConfig,omitempty"`
	// volumeSizeInGB is the storage of each instance, from 1 to 512. Instance types with local disks do not allow it.
	// +optional
	VolumeSizeInGB *int32 `json:"volumeSizeInGB,omitempty"`
	// modelDataDownloadTimeoutInSeconds is the time to fetch the model, from 60 to 3600.
	// +optional
	ModelDataDownloadTimeoutInSeconds *int32 `json:"modelDataDownloadTimeoutInSeconds,omitempty"`
	// containerStartupHealthCheckTimeoutInSeconds is the time for containers to become healthy, from 60 to 3600.
	// +optional
	ContainerStartupHealthCheckTimeoutInSeconds *int32 `json:"containerStartupHealthCheckTimeoutInSeconds,omitempty"`
	// inferenceAmiVersion chooses the machine image, and so the GPU driver, such as al2-ami-sagemaker-inference-gpu-3-1.
	// +optional
	InferenceAMIVersion string `json:"inferenceAmiVersion,omitempty"`
	// routingConfig spreads requests over the instances.
	// +optional
	RoutingConfig *RoutingConfig `json:"routingConfig,omitempty"`
	// autoscaling scales a production variant between bounds. It changes in place.
	// +optional
	Autoscaling *VariantAutoscaling `json:"autoscaling,omitempty"`
}

// ServerlessConfig sizes a serverless variant.
type ServerlessConfig struct {
	// memorySizeInMB is 1024, 2048, 3072, 4096, 5120 or 6144.
	// +required
	MemorySizeInMB *int32 `json:"memorySizeInMB,omitempty"`
	// maxConcurrency is the most requests at once, from 1 to 200.
	// +required
	MaxConcurrency *int32 `json:"maxConcurrency,omitempty"`
	// provisionedConcurrency is the capacity kept warm, from 1 to maxConcurrency. Editing it rolls out a new fleet.
	// +optional
	ProvisionedConcurrency *int32 `json:"provisionedConcurrency,omitempty"`
}

// RoutingConfig spreads requests over instances.
type RoutingConfig struct {
	// routingStrategy is a strategy of SageMaker's, such as LEAST_OUTSTANDING_REQUESTS or RANDOM.
	// +required
	RoutingStrategy string `json:"routingStrategy"`
}

// Model is a set of containers and the role that they run as.
type Model struct {
	// name is what variants call the model. It is unique here; the name in SageMaker is in status.modelNames.
	// +required
	Name string `json:"name"`
	// executionRoleArn is the IAM role that the containers run as, such as arn:aws:iam::123456789012:role/hosting.
	// +required
	ExecutionRoleARN string `json:"executionRoleArn"`
	// containers are 1 to 15 containers, and must be given. Several form a pipeline, in this order.
	// +optional
	// +listType=atomic
	Containers []ContainerDefinition `json:"containers,omitzero"`
	// primaryContainer is the containerHostname of one of the containers. It has no effect.
	// +optional
	PrimaryContainer string `json:"primaryContainer,omitempty"`
	// inferenceExecutionConfig says how several containers are called.
	// +optional
	InferenceExecutionConfig *InferenceExecutionConfig `json:"inferenceExecutionConfig,omitempty"`
	// enableNetworkIsolation cuts the containers off from the network. The default is false.
	// +optional
	EnableNetworkIsolation *bool `json:"enableNetworkIsolation,omitempty"`
	// vpcConfig connects the containers to a VPC.
	// +optional
	VPCConfig *VPCConfig `json:"vpcConfig,omitempty"`
}

// InferenceExecutionConfig says how a model's containers are called.
type InferenceExecutionConfig struct {
	// mode is Serial for a pipeline, or Direct to call each by its hostname.
	// +required
	Mode string `json:"mode"`
}

// ContainerDefinition is one inference container.
type ContainerDefinition struct {
	// containerHostname is unique in the model, and up to 63 letters, digits and inner hyphens. Give it for all of a
	// model's containers, or for none.
	// +optional
	ContainerHostname string `json:"containerHostname,omitempty"`
	// image is the container image, at most 255 characters. Give this or modelPackageName.
	// +optional
	Image string `json:"image,omitempty"`
	// imageConfig pulls the image from a private registry.
	// +optional
	ImageConfig *ImageConfig `json:"imageConfig,omitempty"`
	// modelPackageName is the name or ARN of a model package, at most 176 characters.
	// +optional
	ModelPackageName string `json:"modelPackageName,omitempty"`
	// mode is SingleModel (the default) or MultiModel. At most one container of a model is MultiModel.
	// +optional
	Mode string `json:"mode,omitempty"`
	// modelDataUrl is the s3:// or https:// location of a model.tar.gz; with MultiModel, a prefix that holds many.
	// +optional
	ModelDataURL string `json:"modelDataUrl,omitempty"`
	// modelDataSource replaces modelDataUrl for large or uncompressed models.
	// +optional
	ModelDataSource *ModelDataSource `json:"modelDataSource,omitempty"`
	// modelDataFrom replaces modelDataUrl with the artifact of a tuning job's best trial (training job).
	// +optional
	ModelDataFrom *ModelDataFrom `json:"modelDataFrom,omitempty"`
	// additionalModelDataSources are up to 5 more sets of files, such as adapters.
	// +optional
	// +listType=atomic
	AdditionalModelDataSources []AdditionalModelDataSource `json:"additionalModelDataSources,omitzero"`
	// environment holds up to 100 environment variables, with names and values of up to 1024 characters.
	// +optional
	// +listType=atomic
	Environment []KeyValuePair `json:"environment,omitzero"`
}

// ModelDataFrom names the object that produces a model artifact.
type ModelDataFrom struct {
	// tuningJobRef is a HyperparameterTuningJob in the same namespace. The deployment waits until it has completed or
	// stopped, and then pins the artifact of its best trial in status.modelArtifacts.
	// +required
	TuningJobRef *TuningJobReference `json:"tuningJobRef,omitempty"`
}

// TuningJobReference refers to a HyperparameterTuningJob.
type TuningJobReference struct {
	// name is the object's name. Adding the reference needs the permission to get that object.
	// +required
	Name string `json:"name"`
}

// ImageConfig says where an image is pulled from.
type ImageConfig struct {
	// repositoryAccessMode is Platform for ECR, or Vpc for a registry in the model's VPC.
	// +required
	RepositoryAccessMode string `json:"repositoryAccessMode"`
	// repositoryAuthConfig logs in to a registry in the VPC.
	// +optional
	RepositoryAuthConfig *RepositoryAuthConfig `json:"repositoryAuthConfig,omitempty"`
}

// RepositoryAuthConfig provides a registry's credentials.
type RepositoryAuthConfig struct {
	// repositoryCredentialsProviderArn is the ARN of a Lambda function that returns them.
	// +required
	RepositoryCredentialsProviderARN string `json:"repositoryCredentialsProviderArn"`
}

// ModelDataSource says where a model's files are.
type ModelDataSource struct {
	// s3DataSource is their place in S3.
	// +required
	S3DataSource *S3ModelDataSource `json:"s3DataSource,omitempty"`
}

// AdditionalModelDataSource is a named set of files.
type AdditionalModelDataSource struct {
	// channelName is their directory under /opt/ml/additional-model-data-sources: 1 to 64 letters, digits and ._-.
	// +required
	ChannelName string `json:"channelName"`
	// s3DataSource is their place in S3.
	// +required
	S3DataSource *S3ModelDataSource `json:"s3DataSource,omitempty"`
}

// S3ModelDataSource is model data in S3.
type S3ModelDataSource struct {
	// s3Uri is an s3:// or https:// location, at most 1024 characters. A prefix ends with a slash.
	// +required
	S3URI string `json:"s3Uri"`
	// s3DataType is S3Prefix or S3Object.
	// +required
	S3DataType string `json:"s3DataType"`
	// compressionType is None or Gzip. A prefix needs None.
	// +required
	CompressionType string `json:"compressionType"`
	// modelAccessConfig accepts the licence of a gated model.
	// +optional
	ModelAccessConfig *ModelAccessConfig `json:"modelAccessConfig,omitempty"`
}

// ModelAccessConfig accepts a licence.
type ModelAccessConfig struct {
	// acceptEula says that you accept the model's end-user licence agreement.
	// +required
	AcceptEULA *bool `json:"acceptEula,omitempty"`
}
