package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
)

const (
	// Finalizer keeps an object until its resources in SageMaker are stopped or deleted.
	Finalizer = "sagemaker-operator-finalizer"
	// OwnerTag is the key of the AWS tag that names a resource's object, as namespace/name/UID.
	OwnerTag = "mlplane.io/owner"
	// ClusterTag is the key of the AWS tag that identifies the cluster of a resource's object. On a tuning job, the ID of
	// the server's etcd data follows after a slash.
	ClusterTag = "mlplane.io/cluster"
	// ConditionSecretsCurrent is False while a HostingDeployment serves an earlier value of a Secret. It is present only
	// if the spec or a live model refers to a Secret.
	ConditionSecretsCurrent = "SecretsCurrent"
	// ConditionSynced is False while calls to SageMaker fail. The rest of the status is then the last one known.
	ConditionSynced = "Synced"
)

// DeletionPolicy says what deleting an object does in SageMaker.
// +enum
type DeletionPolicy string

const (
	// DeletionPolicyDelete stops the tuning job, or deletes the endpoint with its configs and models.
	DeletionPolicyDelete DeletionPolicy = "Delete"
	// DeletionPolicyRetain removes the object without any call to AWS.
	DeletionPolicyRetain DeletionPolicy = "Retain"
)

// CommonSpec holds the settings that both kinds have.
type CommonSpec struct {
	// region is the AWS region, such as us-west-2. It cannot be changed.
	// +required
	Region string `json:"region"`
	// sageMakerEndpoint is the URL of the SageMaker API, for FIPS or PrivateLink. It must be one of SageMaker's own https
	// hosts in the region, or one that the administrator allows. It cannot be changed.
	// +optional
	SageMakerEndpoint string `json:"sageMakerEndpoint,omitempty"`
	// tags are put on everything that the object creates, and change in place. At most 49, since one more marks the owner.
	// Tags that others add in AWS are kept.
	// +optional
	// +listType=atomic
	Tags []Tag `json:"tags,omitzero"`
	// deletionPolicy says what deleting the object does in SageMaker. The default is Delete. It can still be changed while
	// a deletion waits.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// adoptExisting takes over the resource that already has the name given in this spec, unless another object owns it.
	// Setting it needs the RBAC verb "adopt". A tuning job with it never starts a new job in SageMaker. The default is false: such a
	// resource is reported as a conflict.
	// +optional
	AdoptExisting *bool `json:"adoptExisting,omitempty"`
}

// CommonStatus holds the status that both kinds have.
type CommonStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions are Ready, Reconciling, Stalled and Synced, which is False while calls to SageMaker fail. A
	// HostingDeployment that refers to a Secret also has SecretsCurrent.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []condition.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// additional is SageMaker's reason for a failure, or else the error of the last call. It is empty if nothing has failed.
	// +optional
	Additional string `json:"additional,omitempty"`
	// lastCheckTime is when the resource was last described. If nothing else changes, it is updated at most every five minutes.
	// +optional
	LastCheckTime *metav1.Time `json:"lastCheckTime,omitempty"`
	// aws is set before the first write to SageMaker. Only the server can change it.
	// +optional
	AWS *AWSRecord `json:"aws,omitempty"`
}

// AWSRecord is the state that the controller keeps about an object's resources in AWS.
type AWSRecord struct {
	// version is the format of the digests and records in the status. The controller migrates earlier formats.
	// +optional
	Version int32 `json:"version,omitempty"`
	// account is the AWS account that holds the resources. The controller acts in no other.
	// +optional
	Account string `json:"account,omitempty"`
	// identity names the credentials that last reached the account: a role, a provider, or the digest of a key ID.
	// +optional
	Identity string `json:"identity,omitempty"`
	// lastCreateTime is when the job or endpoint was last requested. Reads are eventually consistent, so for a short
	// time after it a "not found" response is not trusted.
	// +optional
	LastCreateTime *metav1.Time `json:"lastCreateTime,omitempty"`
	// cluster is the value of the tag mlplane.io/cluster that the endpoint or job was given.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// tagKeys are the keys that came from spec.tags. No other tag is ever removed.
	// +optional
	// +listType=atomic
	TagKeys []string `json:"tagKeys,omitzero"`
	// tagsDigest identifies the spec.tags that every resource is known to have.
	// +optional
	TagsDigest string `json:"tagsDigest,omitempty"`
}

// Tag is an AWS tag.
type Tag struct {
	// key is 1 to 128 letters, digits, spaces and _.:/=+-@. It must be unique, and must not start with "aws:" or
	// "mlplane.io/".
	// +required
	Key string `json:"key"`
	// value is up to 256 letters, digits, spaces and _.:/=+-@. It may be empty.
	// +required
	Value *string `json:"value,omitempty"`
}

// KeyValuePair is one entry of a map.
type KeyValuePair struct {
	// name is the key. It must be given, and be unique in its list.
	// +optional
	Name string `json:"name,omitempty"`
	// value is text: quote numbers and booleans. The default is empty.
	// +optional
	Value *string `json:"value,omitempty"`
	// valueFrom takes the value from a Secret, in place of value. It is allowed only in an environment. Every change of
	// the spec then needs the permission to get that Secret. SageMaker's Describe calls reveal the value.
	// +optional
	ValueFrom *ValueSource `json:"valueFrom,omitempty"`
}

// ValueSource says where the value of an environment variable comes from.
type ValueSource struct {
	// secretKeyRef selects a key of a Secret in the object's namespace.
	// +required
	SecretKeyRef *SecretKeySelector `json:"secretKeyRef,omitempty"`
}

// SecretKeySelector selects a key of a Secret.
type SecretKeySelector struct {
	// name is the Secret's name.
	// +required
	Name string `json:"name"`
	// key is the key in the Secret's data.
	// +required
	Key string `json:"key"`
}

// VPCConfig connects containers to a VPC.
type VPCConfig struct {
	// securityGroupIds are 1 to 5 security groups, such as sg-0123456789abcdef0.
	// +required
	// +listType=atomic
	SecurityGroupIDs []string `json:"securityGroupIds,omitzero"`
	// subnets are 1 to 16 subnets, such as subnet-0123456789abcdef0.
	// +required
	// +listType=atomic
	Subnets []string `json:"subnets,omitzero"`
}
