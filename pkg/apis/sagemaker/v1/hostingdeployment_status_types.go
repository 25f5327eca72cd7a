package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HostingDeploymentStatus is the state of an endpoint. Only the server can change the names, times and records in it.
type HostingDeploymentStatus struct {
	CommonStatus `json:",inline"`
	// endpointStatus is SageMaker's status, such as Creating, InService, Updating, Failed or Deleting. Until there is one
	// it is SynchronizingK8sJobWithSageMaker, or ReconcilingEndpoint during an error. InService does not mean that the
	// last edit is live: the Ready condition says that.
	// +optional
	EndpointStatus string `json:"endpointStatus,omitempty"`
	// endpointName is the endpoint's name in SageMaker.
	// +optional
	EndpointName string `json:"endpointName,omitempty"`
	// endpointArn is the endpoint's ARN.
	// +optional
	EndpointARN string `json:"endpointArn,omitempty"`
	// endpointUrl is where to send signed inference requests.
	// +optional
	EndpointURL string `json:"endpointUrl,omitempty"`
	// endpointConfigName is the config that the spec asks for.
	// +optional
	EndpointConfigName string `json:"endpointConfigName,omitempty"`
	// liveEndpointConfigName is the config that the endpoint runs.
	// +optional
	LiveEndpointConfigName string `json:"liveEndpointConfigName,omitempty"`
	// failureReason is SageMaker's reason for the last failure, which may be an earlier operation's.
	// +optional
	FailureReason string `json:"failureReason,omitempty"`
	// creationTime is when the endpoint was created.
	// +optional
	CreationTime *metav1.Time `json:"creationTime,omitempty"`
	// lastModifiedTime is when the endpoint last changed.
	// +optional
	LastModifiedTime *metav1.Time `json:"lastModifiedTime,omitempty"`
	// modelNames maps each name in spec.models to the model's name in SageMaker, sorted by name.
	// +optional
	// +listType=atomic
	ModelNames []KeyValuePair `json:"modelNames,omitzero"`
	// productionVariants are the live variants.
	// +optional
	// +listType=atomic
	ProductionVariants []ProductionVariantSummary `json:"productionVariants,omitzero"`
	// shadowProductionVariants are the live shadow variants.
	// +optional
	// +listType=atomic
	ShadowProductionVariants []ProductionVariantSummary `json:"shadowProductionVariants,omitzero"`
	// asynchronous is true if the live endpoint uses asynchronous inference.
	// +optional
	Asynchronous bool `json:"asynchronous,omitempty"`
	// rollout is the creation, update or deletion that is in progress, or that failed.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
	// scaling lists the in-place change of weights or capacity that is in progress, and those that failed.
	// +optional
	// +listType=atomic
	Scaling []Rollout `json:"scaling,omitzero"`
	// pendingRollout is set while the spec needs a fleet that is not live yet.
	// +optional
	PendingRollout *PendingRollout `json:"pendingRollout,omitempty"`
	// drift lists the values that were changed outside mlplane. They are not reverted.
	// +optional
	// +listType=atomic
	Drift []Drift `json:"drift,omitzero"`
	// autoscaling lists the variants that are registered with Application Auto Scaling, or may be.
	// +optional
	// +listType=atomic
	Autoscaling []ScalableTarget `json:"autoscaling,omitzero"`
	// modelArtifacts are the artifacts that modelDataFrom has resolved to. Each stays pinned while the spec names its
	// tuning job, even if that is deleted or created again.
	// +optional
	// +listType=atomic
	ModelArtifacts []ModelArtifact `json:"modelArtifacts,omitzero"`
	// appliedCapacities are the spec's weights and capacities as last applied. The endpoint is scaled when the spec
	// differs from these, not from the live values.
	// +optional
	// +listType=atomic
	AppliedCapacities []VariantCapacity `json:"appliedCapacities,omitzero"`
	// inventory lists the models and configs that may exist. Each is recorded before it is created.
	// +optional
	// +listType=atomic
	Inventory []InventoryEntry `json:"inventory,omitzero"`
}

// PendingRollout describes an edit that needs a new fleet.
type PendingRollout struct {
	// specDigest identifies the fleet that the spec asks for.
	// +required
	SpecDigest string `json:"specDigest"`
	// deferred has a digest of the weights, and of each variant's capacity and autoscaling, as they were in that edit.
	// They take effect only with the new fleet. An entry is removed when a later edit changes it, and that edit is applied
	// to the live fleet in place.
	// +optional
	// +listType=atomic
	Deferred []KeyValuePair `json:"deferred,omitzero"`
}

// Drift is a value that differs in AWS from the one that was applied.
type Drift struct {
	// variantName is the variant's name. It is empty for a property of the whole endpoint.
	// +optional
	VariantName string `json:"variantName,omitempty"`
	// property is Weight, InstanceCount, MaxConcurrency, ProvisionedConcurrency, MinCapacity, MaxCapacity or EnableCapture.
	// +required
	Property string `json:"property"`
	// spec is the value that was applied from the spec.
	// +required
	Spec string `json:"spec"`
	// live is the value in AWS.
	// +required
	Live string `json:"live"`
}

// ModelArtifact is the model of the best trial (training job) of a tuning job.
type ModelArtifact struct {
	// tuningJob is the name of the HyperparameterTuningJob.
	// +required
	TuningJob string `json:"tuningJob"`
	// trainingJobName is the trial's name in SageMaker.
	// +required
	TrainingJobName string `json:"trainingJobName"`
	// objective is the trial's result, as text.
	// +required
	Objective string `json:"objective"`
	// modelDataUrl is the trial's artifact in S3.
	// +required
	ModelDataURL string `json:"modelDataUrl"`
}

// ProductionVariantSummary is a live variant.
type ProductionVariantSummary struct {
	// variantName is the variant's name.
	// +required
	VariantName string `json:"variantName"`
	// currentInstanceCount is the number of instances that serve.
	// +optional
	CurrentInstanceCount *int64 `json:"currentInstanceCount,omitempty"`
	// desiredInstanceCount is the number that SageMaker is changing to.
	// +optional
	DesiredInstanceCount *int64 `json:"desiredInstanceCount,omitempty"`
	// currentWeight is the share of the traffic, rounded up to a whole number.
	// +optional
	CurrentWeight *int64 `json:"currentWeight,omitempty"`
	// desiredWeight is the share that SageMaker is changing to, rounded up to a whole number.
	// +optional
	DesiredWeight *int64 `json:"desiredWeight,omitempty"`
	// exactCurrentWeight is set when someone has given the variant a fractional weight in AWS.
	// +optional
	ExactCurrentWeight string `json:"exactCurrentWeight,omitempty"`
	// exactDesiredWeight is set when the desired weight is fractional.
	// +optional
	ExactDesiredWeight string `json:"exactDesiredWeight,omitempty"`
	// currentServerlessConfig is the size of a serverless variant.
	// +optional
	CurrentServerlessConfig *ServerlessConfig `json:"currentServerlessConfig,omitempty"`
	// deployedImages are the images that it runs.
	// +optional
	// +listType=atomic
	DeployedImages []DeployedImage `json:"deployedImages,omitzero"`
}

// DeployedImage is an image tag and the digest that it resolved to.
type DeployedImage struct {
	// specifiedImage is the image as the spec names it.
	// +optional
	SpecifiedImage string `json:"specifiedImage,omitempty"`
	// resolvedImage is the image by digest.
	// +optional
	ResolvedImage string `json:"resolvedImage,omitempty"`
	// resolutionTime is when the tag was resolved.
	// +optional
	ResolutionTime *metav1.Time `json:"resolutionTime,omitempty"`
}

// RolloutOperation is a kind of change to an endpoint.
// +enum
type RolloutOperation string

const (
	// RolloutCreate creates the endpoint.
	RolloutCreate RolloutOperation = "Create"
	// RolloutUpdate moves it to another config.
	RolloutUpdate RolloutOperation = "Update"
	// RolloutScale changes weights and capacities in place.
	RolloutScale RolloutOperation = "Scale"
	// RolloutDelete deletes it.
	RolloutDelete RolloutOperation = "Delete"
)

// Rollout is one change to an endpoint. It is recorded before it is sent, so that neither a restart nor a rollback
// repeats it.
type Rollout struct {
	// operation is the kind of change.
	// +required
	Operation RolloutOperation `json:"operation"`
	// endpointConfigName is the config that the endpoint should end on.
	// +optional
	EndpointConfigName string `json:"endpointConfigName,omitempty"`
	// specDigest identifies the spec that asked for the change.
	// +optional
	SpecDigest string `json:"specDigest,omitempty"`
	// capacities become appliedCapacities when the change succeeds.
	// +optional
	// +listType=atomic
	Capacities []VariantCapacity `json:"capacities,omitzero"`
	// settings has a digest of the spec's weights, and of each variant's capacity, when an in-place change was sent. If the
	// change fails, the steps of the same edit that depend on it are not sent.
	// +optional
	// +listType=atomic
	Settings []KeyValuePair `json:"settings,omitzero"`
	// baseline identifies the endpoint's state before the change, to recognize stale reads.
	// +optional
	Baseline string `json:"baseline,omitempty"`
	// startTime is when the change was sent.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// accepted is true once SageMaker is known to have accepted the change.
	// +optional
	Accepted bool `json:"accepted,omitempty"`
	// failure says why the change failed. Without a retryTime, it is not sent again until the spec changes.
	// +optional
	Failure string `json:"failure,omitempty"`
	// retries is how often the change has been sent again after a failure.
	// +optional
	Retries int32 `json:"retries,omitempty"`
	// retryTime is when a failed change will be sent again.
	// +optional
	RetryTime *metav1.Time `json:"retryTime,omitempty"`
}

// VariantCapacity holds the values of a variant that can change in place.
type VariantCapacity struct {
	// variantName is the variant's name.
	// +required
	VariantName string `json:"variantName"`
	// weight is its initialVariantWeight.
	// +optional
	Weight int64 `json:"weight,omitempty"`
	// instanceCount is its initialInstanceCount.
	// +optional
	InstanceCount int32 `json:"instanceCount,omitempty"`
	// maxConcurrency is that of its serverlessConfig.
	// +optional
	MaxConcurrency int32 `json:"maxConcurrency,omitempty"`
	// provisionedConcurrency is that of its serverlessConfig.
	// +optional
	ProvisionedConcurrency int32 `json:"provisionedConcurrency,omitempty"`
}

// InventoryKind is a kind of SageMaker resource that an endpoint depends on.
// +enum
type InventoryKind string

const (
	// InventoryModel is a model.
	InventoryModel InventoryKind = "Model"
	// InventoryEndpointConfig is an endpoint config.
	InventoryEndpointConfig InventoryKind = "EndpointConfig"
)

// InventoryEntry is a model or an endpoint config.
type InventoryEntry struct {
	// kind is Model or EndpointConfig.
	// +required
	Kind InventoryKind `json:"kind"`
	// name is its name in SageMaker.
	// +required
	Name string `json:"name"`
	// arn is set once it is known to exist.
	// +optional
	ARN string `json:"arn,omitempty"`
	// digest identifies the part of a spec that it fulfils, leaving out values that change in place.
	// +optional
	Digest string `json:"digest,omitempty"`
	// models are the models that a config uses.
	// +optional
	// +listType=atomic
	Models []string `json:"models,omitzero"`
	// recordTime is a time before the resource was created, if mlplane created it.
	// +optional
	RecordTime *metav1.Time `json:"recordTime,omitempty"`
	// secretsVersion identifies the resource versions of the Secrets that a model was last compared with. It is not
	// derived from their values.
	// +optional
	SecretsVersion string `json:"secretsVersion,omitempty"`
	// secretsChanged is true if a model holds other values than those Secrets.
	// +optional
	SecretsChanged bool `json:"secretsChanged,omitempty"`
	// borrowed marks a resource of an adopted endpoint that the object does not own. It is never changed or deleted.
	// +optional
	Borrowed bool `json:"borrowed,omitempty"`
}
