// Package apply keeps a KfDef's rendered objects in the cluster, and removes those that it no longer has.
package apply

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"path"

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
	// creatorAnnotation is kfctl's NAME.NAMESPACE. It is left off objects that were there before.
	creatorAnnotation = "kfctl.kubeflow.io/kfdef-instance"

	configurableLabel = "opendatahub.io/configurable"
	forceUpdateLabel  = "opendatahub.io/force-update"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
	claimKind     = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind    = schema.GroupKind{Kind: "PersistentVolume"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Object is one rendered object. It is kept as JSON, and decoded only when it has to be compared or written.
type Object struct {
	kfdefv1.ObjectReference
	Application string

	content      []byte
	digest       [sha256.Size]byte
	configurable bool
	recreate     string
	// defines is set on a CRD, and generated on a Secret whose value is made up once.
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

// Describe names an object for people.
func Describe(ref kfdefv1.ObjectReference) string {
	return ref.Kind + " " + path.Join(ref.Namespace, ref.Name)
}

// Parse returns the objects that a rendered one stands for: itself, and any Secret that it asks to have generated.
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
		siblings, err = generatedFrom(object, u.GetAnnotations())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Describe(object.ObjectReference), err)
	}
	return append([]Object{object}, siblings...), nil
}

// normalize drops what the server or another controller fills in, which would otherwise be fought over.
func normalize(u *unstructured.Unstructured) error {
	delete(u.Object, "status")
	for _, field := range []string{"creationTimestamp", "resourceVersion", "uid", "generation", "selfLink", "managedFields"} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	for _, field := range []string{"labels", "annotations"} {
		// GetLabels would drop them all in silence.
		if values, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", field); values != nil {
			if _, _, err := unstructured.NestedNullCoercingStringMap(u.Object, "metadata", field); err != nil {
				return fmt.Errorf("every value of metadata.%s must be a string: write it in quotes", field)
			}
		}
	}
	switch u.GroupVersionKind().GroupKind().String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if u.Object["aggregationRule"] != nil {
			delete(u.Object, "rules")
		}
	case crdKind.String():
		dropPlaceholderCA(u.Object, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := u.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			fields, _ := webhook.(map[string]any)
			dropPlaceholderCA(fields, "clientConfig", "caBundle")
		}
	case secretKind.String():
		return moveStringData(u)
	}
	return nil
}

// dropPlaceholderCA leaves the field to whoever injects the real one. kubebuilder's placeholder is a line break.
func dropPlaceholderCA(object map[string]any, field ...string) {
	if bundle, _, _ := unstructured.NestedString(object, field...); bundle == "" || bundle == "Cg==" {
		unstructured.RemoveNestedField(object, field...)
	}
}

// moveStringData makes a Secret's keys fields that are owned, so that one that leaves the manifest is removed.
func moveStringData(u *unstructured.Unstructured) error {
	plain, _ := u.Object["stringData"].(map[string]any)
	if u.Object["data"] == nil {
		delete(u.Object, "data")
	}
	for name, value := range plain {
		text, isText := value.(string)
		if value != nil && !isText {
			return fmt.Errorf("stringData.%s must be a string: write it in quotes", name)
		}
		if unstructured.SetNestedField(u.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", name) != nil {
			return errors.New("data must be a map")
		}
		delete(u.Object, "stringData")
	}
	return nil
}
