// Package apply keeps a KfDef's rendered objects in the cluster, and removes those that it no longer has.
package apply

import (
	"crypto/sha256"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	fieldManager = "mlplane-kfdef"
	// uidLabel is on every managed object, and selects those that are watched.
	uidLabel = "mlplane.io/kfdef-uid"
	// managerAnnotation is NAMESPACE/NAME of the KfDef that applies an object.
	managerAnnotation = "mlplane.io/kfdef"
	// creatorAnnotation is NAME.NAMESPACE of the KfDef that created an object, as Kubeflow's kfctl wrote it.
	creatorAnnotation = "kfctl.kubeflow.io/kfdef-instance"

	// An object with configurableLabel is left for users to edit: it is neither updated nor deleted, unless it also has forceUpdateLabel.
	configurableLabel = "opendatahub.io/configurable"
	forceUpdateLabel  = "opendatahub.io/force-update"
)

var (
	namespaceKind         = schema.GroupKind{Kind: "Namespace"}
	secretKind            = schema.GroupKind{Kind: "Secret"}
	claimKind             = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind            = schema.GroupKind{Kind: "PersistentVolume"}
	serviceKind           = schema.GroupKind{Kind: "Service"}
	serviceAccountKind    = schema.GroupKind{Kind: "ServiceAccount"}
	jobKind               = schema.GroupKind{Group: "batch", Kind: "Job"}
	mutatingWebhookKind   = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}
	validatingWebhookKind = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}
	crdKind               = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Object is one rendered object. It is kept as JSON, and decoded only when it has to be compared or written.
type Object struct {
	kfdefv1.ObjectReference
	Application string
	// Warnings report what was corrected in the manifest.
	Warnings []string

	content      []byte
	digest       [sha256.Size]byte
	configurable bool
	recreate     string
	// hasTTL is set on a job that is deleted some time after it finishes.
	hasTTL bool
	// tokenOf names the ServiceAccount of a token Secret.
	tokenOf string
	// defines is set on a CRD, and generated on a Secret whose value is generated once.
	defines   *definition
	generated *generatedSecret
}

// key identifies an object in any version.
type key struct {
	schema.GroupKind
	namespace, name string
}

func kindOf(ref kfdefv1.ObjectReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

func keyOf(ref kfdefv1.ObjectReference) key {
	return key{kindOf(ref).GroupKind(), ref.Namespace, ref.Name}
}

func referenceTo(u *unstructured.Unstructured) kfdefv1.ObjectReference {
	return kfdefv1.ObjectReference{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// Describe returns the kind, namespace and name of an object, for messages.
func Describe(ref kfdefv1.ObjectReference) string {
	return ref.Kind + " " + path.Join(ref.Namespace, ref.Name)
}

// Parse returns a rendered object, followed by the generated Secret that its annotations request, if any.
func Parse(application string, rendered []byte) ([]Object, error) {
	var u unstructured.Unstructured
	if err := u.UnmarshalJSON(rendered); err != nil || u.GetAPIVersion() == "" || u.GetName() == "" {
		return nil, fmt.Errorf("the object %q needs a valid apiVersion, kind and metadata.name", u.GetKind()+" "+u.GetName())
	}
	object := Object{
		ObjectReference: referenceTo(&u),
		Application:     application,
		configurable:    u.GetLabels()[configurableLabel] == "true",
		recreate:        u.GetAnnotations()[kfdefv1.RecreateAnnotation],
	}
	object.hasTTL, object.Warnings = hasTTL(&u), dropDuplicateItems(&u)
	err := normalize(&u)
	if err == nil {
		object.content, err = u.MarshalJSON()
	}
	object.digest = sha256.Sum256(object.content)
	var siblings []Object
	switch kind := u.GroupVersionKind().GroupKind(); {
	case err == nil && kind == crdKind:
		object.defines, err = parseDefinition(object.content)
	case err == nil && kind == secretKind:
		if u.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			object.tokenOf = u.GetAnnotations()[corev1.ServiceAccountNameKey]
		}
		siblings, err = generatedFrom(object, u.GetAnnotations())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Describe(object.ObjectReference), err)
	}
	return append([]Object{object}, siblings...), nil
}
