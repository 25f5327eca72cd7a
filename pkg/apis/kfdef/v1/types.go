package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// KfDef installs kustomize applications from archives, git repositories or OCI artifacts, and corrects drift. It uses the
// permissions of spec.serviceAccountName, or else of the user in status.actingIdentity.
type KfDef struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. Changing the annotation mlplane.io/refetch fetches the repos again.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to install, and from where.
	// +optional
	Spec KfDefSpec `json:"spec,omitempty"`
	// status says what is installed, and what is blocking progress.
	// +optional
	Status KfDefStatus `json:"status,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// KfDefList is a list of KfDefs.
type KfDefList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the KfDefs.
	Items []KfDef `json:"items"`
}

// KfDefSpec says what to install, and from where.
type KfDefSpec struct {
	// applications are rendered separately and applied in this order, subject to dependsOn; at most 500. The objects of an
	// application that is removed from the list are pruned.
	// +optional
	// +listType=atomic
	Applications []Application `json:"applications,omitempty"`
	// repos are the sources of the applications; at most 50. Only those in use are fetched.
	// +optional
	// +listType=atomic
	Repos []Repo `json:"repos,omitempty"`
	// secrets are named values that parameters can take with valueFromSecret. They create no Secret by themselves.
	// +optional
	// +listType=atomic
	Secrets []Secret `json:"secrets,omitempty"`
	// plugins are kfctl's cloud settings. They are stored as written and provision nothing.
	// The project of a KfGcpPlugin fills the params.env key "project".
	// +optional
	// +listType=atomic
	Plugins []Plugin `json:"plugins,omitempty"`
	// version is a free-form note. It has no effect.
	// +optional
	Version string `json:"version,omitempty"`

	// serviceAccountName is the ServiceAccount in this namespace that is impersonated to apply and delete objects and to read
	// Secrets. Whoever writes the spec must be allowed to impersonate it. The default is to act as the user who created the
	// KfDef. A ServiceAccount of another namespace, such as a GitOps controller, must set it.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// suspend stops fetching, applying, pruning and drift correction. Deleting the KfDef still removes its objects. Changing
	// it keeps the source revisions, and the identity that the controller impersonates. The default is false.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// interval is how often the repos are checked for a new revision, as in "10m"; at least 1s. By default they are fetched
	// only when the applications, repos or the annotation mlplane.io/refetch change. Drift is corrected immediately either
	// way.
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`
	// recreate deletes an object and creates it again when a change touches an immutable field. It never covers volumes,
	// Namespaces, CRDs or objects that existed before: annotate those with mlplane.io/recreate: "true". The default is false.
	// +optional
	Recreate bool `json:"recreate,omitempty"`
	// deletionPolicy says what happens to the installed objects when the KfDef is deleted: Delete (the default) or Orphan.
	// +optional
	// +default="Delete"
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// prune deletes objects that are no longer rendered, once their application is healthy. If it is false, such objects
	// stay in the cluster and leave the inventory. The default is true.
	// +optional
	Prune *bool `json:"prune,omitempty"`
	// renderMode is Stack or Overlay. If it is not set, the mode in status.renderMode stays in use. That mode is inferred
	// once: Stack if an application is named kubeflow-apps, and otherwise Overlay.
	// +optional
	RenderMode RenderMode `json:"renderMode,omitempty"`
	// ignore lists fields that are set when an object is created, and then left to other writers; at most 100 rules.
	// +optional
	// +listType=atomic
	Ignore []IgnoreRule `json:"ignore,omitempty"`
}

// DeletionPolicy says what happens to the installed objects when a KfDef is deleted.
// +enum
type DeletionPolicy string

const (
	// DeletionPolicyDelete removes what the KfDef created, except what is shared or holds data or an endpoint.
	DeletionPolicyDelete DeletionPolicy = "Delete"
	// DeletionPolicyOrphan leaves everything in place.
	DeletionPolicyOrphan DeletionPolicy = "Orphan"
)

// Application is one kustomize build.
type Application struct {
	// name identifies the application in the status; at most 253 characters. A repeated name is applied once, at its first
	// position, with the files of later entries replacing those of the first, and with the last entry's overlays.
	// +required
	Name string `json:"name,omitempty"`
	// kustomizeConfig says where the manifests are and how to adjust them.
	// +required
	KustomizeConfig *KustomizeConfig `json:"kustomizeConfig,omitempty"`
	// dependsOn names applications that must be healthy before a revision of this one is applied. They are deleted after
	// this one. Cycles are rejected.
	// +optional
	// +listType=atomic
	DependsOn []string `json:"dependsOn,omitempty"`
}

// KustomizeConfig says where an application's manifests are and how to adjust them.
type KustomizeConfig struct {
	// repoRef locates a directory that holds base/kustomization.yaml, its own kustomization, or plain YAML files.
	// +required
	RepoRef *RepoRef `json:"repoRef,omitempty"`
	// overlays name directories under overlays/, which are merged into the base in this order.
	// +optional
	// +listType=atomic
	Overlays []string `json:"overlays,omitempty"`
	// parameters replace values in the params.env files of the base and the chosen overlays; they add no keys.
	// The parameter "namespace" also sets the namespace of every object. One without effect is reported in the status.
	// +optional
	// +listType=atomic
	Parameters []Parameter `json:"parameters,omitempty"`
	// patches change the rendered objects, in this order, as the field of that name in a kustomization does.
	// +optional
	// +listType=atomic
	Patches []Patch `json:"patches,omitempty"`
	// images replace the names, tags or digests of container images in the rendered objects.
	// +optional
	// +listType=atomic
	Images []Image `json:"images,omitempty"`
}

// RepoRef locates a directory in a repo.
type RepoRef struct {
	// name is that of an entry in spec.repos.
	// +required
	Name string `json:"name,omitempty"`
	// path is relative to the root of the repo, and may not contain "..". The default is the root.
	// +optional
	Path string `json:"path,omitempty"`
}

// Parameter sets one key of a params.env file.
type Parameter struct {
	// name is the key. If it is repeated, the last value wins.
	// +required
	Name string `json:"name,omitempty"`
	// value is one line of text. If it is empty, the file's value stays.
	// +optional
	Value string `json:"value,omitempty"`
	// valueFromSecret takes the value from the entry of this name in spec.secrets. It cannot be combined with value.
	// +optional
	ValueFromSecret string `json:"valueFromSecret,omitempty"`
}

// Patch is an inline kustomize patch.
type Patch struct {
	// patch is a strategic merge patch, or a list of JSON patch operations, in YAML or JSON.
	// +required
	Patch string `json:"patch,omitempty"`
	// target selects the objects to change. A JSON patch needs it; a strategic merge patch by default changes the object that it names.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects the objects that match all of its fields.
type PatchTarget struct {
	// group is a regular expression for the whole API group.
	// +optional
	Group string `json:"group,omitempty"`
	// version is a regular expression for the whole API version, without the group.
	// +optional
	Version string `json:"version,omitempty"`
	// kind is a regular expression for the whole kind.
	// +optional
	Kind string `json:"kind,omitempty"`
	// namespace is a regular expression for the whole namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// name is a regular expression for the whole name.
	// +optional
	Name string `json:"name,omitempty"`
	// labelSelector selects by labels, as in "app=web,tier!=cache".
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`
	// annotationSelector selects by annotations, in the syntax of labelSelector.
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Image replaces parts of a container image's reference. It needs at least one of newName, newTag and digest.
type Image struct {
	// name is the image to replace, without its tag.
	// +required
	Name string `json:"name,omitempty"`
	// newName replaces the registry and name.
	// +optional
	NewName string `json:"newName,omitempty"`
	// newTag replaces the tag.
	// +optional
	NewTag string `json:"newTag,omitempty"`
	// digest pins the image, as in "sha256:" and 64 hexadecimal digits.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// Repo is a tree of manifests.
type Repo struct {
	// name is how applications refer to the repo. It must be unique.
	// +required
	Name string `json:"name,omitempty"`
	// uri locates a tar, tar.gz, tar.bz2 or zip archive (https://host/r.tar.gz, s3::https://host/bucket/key), a git repository
	// (git::https://host/r.git?ref=v1, git::ssh://git@host/r.git), an OCI artifact (oci://host/r:v1, oci://host/r@sha256:HEX)
	// or a path on the server (file:///opt/manifests). "//folder" selects a subfolder, and "?checksum=sha256:HEX" pins an
	// archive. Local paths and private addresses must be in the server's --source-allow.
	// +required
	URI string `json:"uri,omitempty"`
	// secretRef names a Secret in this namespace with the source's credentials: username and password, or bearerToken;
	// .dockerconfigjson for OCI; accesskey, secretkey and optionally sessiontoken for S3; identity and known_hosts for SSH;
	// ca.crt for a private CA.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// SecretReference names a Secret in the KfDef's namespace.
type SecretReference struct {
	// name is the name of the Secret.
	// +required
	Name string `json:"name,omitempty"`
}

// Secret is a named value that is kept out of the status, Events and logs.
type Secret struct {
	// name is how parameters refer to the value. It must be unique.
	// +required
	Name string `json:"name,omitempty"`
	// secretSource says where the value comes from.
	// +required
	SecretSource *SecretSource `json:"secretSource,omitempty"`
}

// SecretSource says where a value comes from. Exactly one field must be set.
type SecretSource struct {
	// literalSource holds the value itself, which anyone who can read the KfDef can see.
	// +optional
	LiteralSource *LiteralSource `json:"literalSource,omitempty"`
	// envSource takes the value from the server's environment.
	// +optional
	EnvSource *EnvSource `json:"envSource,omitempty"`
	// secretKeyRef takes the value from a Secret in this namespace, read as the identity that the controller impersonates.
	// +optional
	SecretKeyRef *SecretKeyReference `json:"secretKeyRef,omitempty"`
}

// LiteralSource is a value in plain text.
type LiteralSource struct {
	// value is the text. Quote it if it looks like a number.
	// +required
	Value string `json:"value,omitempty"`
}

// EnvSource is a variable in the server's environment.
type EnvSource struct {
	// name is the variable. It must be in the server's --kfdef-allow-env.
	// +required
	Name string `json:"name,omitempty"`
}

// SecretKeyReference is one key of a Secret in the KfDef's namespace.
type SecretKeyReference struct {
	// name is the name of the Secret.
	// +required
	Name string `json:"name,omitempty"`
	// key is the key in the Secret's data.
	// +required
	Key string `json:"key,omitempty"`
}

// Plugin holds kfctl's settings for one cloud. It is stored as written and provisions nothing.
type Plugin struct {
	// apiVersion is the version of the plugin's format. It has no effect.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// kind names the plugin, such as KfGcpPlugin or KfAwsPlugin.
	// +required
	Kind string `json:"kind,omitempty"`
	// metadata is any object, kept as written.
	// +optional
	Metadata *runtime.RawExtension `json:"metadata,omitempty"`
	// spec is any object, kept as written.
	// +optional
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}
