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
	// rollout is the change that is under way, or that failed.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
	// appliedCapacities are the spec's numbers as last applied. The endpoint is scaled when the spec differs from these,
	// not from the live ones.
	// +optional
	// +listType=atomic
	AppliedCapacities []VariantCapacity `json:"appliedCapacities,omitzero"`
	// inventory lists the models and configs that may exist. Each is recorded before it is created.
	// +optional
	// +listType=atomic
	Inventory []InventoryEntry `json:"inventory,omitzero"`
}

// ProductionVariantSummary is a live variant.
type ProductionVariantSummary struct {
	// variantName is the variant's name.
	// +required
	VariantName string `json:"variantName"`
	// currentInstanceCount is the number of instances that serve.
	// +optional
	CurrentInstanceCount *int64 `json:"currentInstanceCount,omitempty"`
	// desiredInstanceCount is the number that SageMaker is heading for.
	// +optional
	DesiredInstanceCount *int64 `json:"desiredInstanceCount,omitempty"`
	// currentWeight is the share of the traffic, rounded up to a whole number.
	// +optional
	CurrentWeight *int64 `json:"currentWeight,omitempty"`
	// desiredWeight is the share that SageMaker is heading for, rounded up to a whole number.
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

// DeployedImage is an image tag and what it stood for.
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
	// baseline identifies the endpoint's state before the change, to recognize reads that lag.
	// +optional
	Baseline string `json:"baseline,omitempty"`
	// startTime is when the change was sent.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// accepted is true once SageMaker is known to have taken the change.
	// +optional
	Accepted bool `json:"accepted,omitempty"`
	// failure says why the change failed. It is then not sent again until the spec changes.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// VariantCapacity holds the numbers of a variant that can change in place.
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

// InventoryKind is a kind of SageMaker resource that an endpoint rests on.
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
	// kind says which.
	// +required
	Kind InventoryKind `json:"kind"`
	// name is its name in SageMaker.
	// +required
	Name string `json:"name"`
	// arn is set once it is known to exist.
	// +optional
	ARN string `json:"arn,omitempty"`
	// digest identifies the part of a spec that it fulfils, leaving out numbers that change in place.
	// +optional
	Digest string `json:"digest,omitempty"`
	// models are the models that a config uses.
	// +optional
	// +listType=atomic
	Models []string `json:"models,omitzero"`
	// borrowed marks what came with an adopted endpoint and may serve others too. It is never changed or deleted.
	// +optional
	Borrowed bool `json:"borrowed,omitempty"`
}
