package apply

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	profileCRD    = "profiles.kubeflow.org"
	reasonBound   = "it has been bound, and may hold data"
	reasonServing = "it serves an endpoint"
	reasonKeep    = "it has the annotation " + kfdefv1.KeepAnnotation
)

var claimResource = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")

// dataKinds gives the reason to retain any object of these kinds.
var dataKinds = map[schema.GroupKind]string{
	{Group: "sagemaker.aws.amazon.com", Kind: "HostingDeployment"}:    reasonServing,
	{Group: "serving.kserve.io", Kind: "InferenceService"}:            reasonServing,
	{Group: "serving.kserve.io", Kind: "LLMInferenceService"}:         reasonServing,
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}:        "it holds data",
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}: "it holds data",
}

func mayHoldData(kind schema.GroupKind) bool {
	return dataKinds[kind] != "" || kind == claimKind || kind == volumeKind || kind == namespaceKind || kind == crdKind
}

// isKept reads a value of the keep annotation. A misspelled "true" must not get the object deleted.
func isKept(value string) bool { return value != "" && value != "false" }

// isBound reads the annotation that the volume controller sets when it binds a PVC.
func isBound(claim metav1.Object) bool {
	return claim.GetAnnotations()["pv.kubernetes.io/bind-completed"] != ""
}

// reasonToRetain returns why an object that the KfDef created must not be deleted, or "".
func (r removal) reasonToRetain(ctx context.Context, entry kfdefv1.InventoryEntry, live *unstructured.Unstructured) (string, error) {
	entry.UID = string(live.GetUID())
	for i := range r.others {
		switch {
		case entryFor(&r.others[i], entry) == nil:
		case r.isDryRun:
			// The caller of the plan subresource may have no permission to list KfDefs.
			return "another KfDef has it too", nil
		default:
			return fmt.Sprintf("the KfDef %s has it too", client.ObjectKeyFromObject(&r.others[i])), nil
		}
	}
	keep := live.GetAnnotations()[kfdefv1.KeepAnnotation]
	switch {
	case isKept(keep):
		return reasonKeep, nil
	case live.GetLabels()[configurableLabel] == "true" && live.GetLabels()[forceUpdateLabel] != "true":
		return "it has the label " + configurableLabel, nil
	case live.GroupVersionKind().GroupKind() == namespaceKind && entry.Name == r.kfdef.Namespace:
		return "it is the KfDef's own namespace", nil
	case keep == "false":
		return "", r.recordCascade(ctx, live)
	}
	reason, err := r.checkContents(ctx, live)
	if reason == "" && err == nil {
		reason, err = r.checkDependents(ctx, live)
	}
	if reason == "" && err == nil {
		err = r.recordCascade(ctx, live)
	}
	return reason, err
}

// checkContents returns a reason if deleting an object would destroy data that it holds, or an endpoint that it serves.
func (r removal) checkContents(ctx context.Context, live *unstructured.Unstructured) (reason string, err error) {
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch kind := live.GroupVersionKind().GroupKind(); {
	case dataKinds[kind] != "":
		return dataKinds[kind], nil
	case (kind == claimKind || kind == volumeKind) && (isBound(live) || phase == "Bound" || phase == "Released"):
		return reasonBound, nil
	case kind == secretKind && isGenerated(live):
		return r.findBoundClaim(ctx, live.GetNamespace())
	case kind == crdKind && live.GetName() == profileCRD:
		return "users' namespaces depend on it", nil
	case kind == crdKind:
		reason, err = r.findInstance(ctx, live)
	case kind == namespaceKind:
		reason, err = r.findContents(ctx, live.GetName())
	}
	if apierrors.IsForbidden(err) {
		return "the acting identity may not see whether it holds other people's objects", nil
	}
	return reason, err
}

// isGenerated reports whether a Secret has a password that applying the manifests again would not restore.
func isGenerated(secret *unstructured.Unstructured) bool {
	if secret.Object["type"] != string(corev1.SecretTypeOpaque) && secret.Object["type"] != string(corev1.SecretTypeBasicAuth) {
		return false
	}
	byOthers := fieldsOf(secret, func(entry metav1.ManagedFieldsEntry) bool { return !isOurs(entry) }).Difference(fieldsOf(secret, isOurs))
	return strings.HasSuffix(secret.GetName(), generatedSuffix) || hasAtOrBelow(byOthers, fieldpath.MakePathOrDie("data"))
}

// findBoundClaim returns a reason if a namespace has a bound PVC. A StatefulSet's PVCs are not in the inventory, so any counts.
func (r removal) findBoundClaim(ctx context.Context, namespace string) (reason string, err error) {
	err = eachObject(ctx, r.serverMetadata.Resource(claimResource).Namespace(namespace).List, func(claim *metav1.PartialObjectMetadata) bool {
		if isBound(claim) && claim.Annotations[kfdefv1.KeepAnnotation] != "false" {
			reason = "its value was generated, and may be needed for the data of a bound claim in its namespace"
		}
		return reason == ""
	})
	return reason, err
}

// checkDependents returns a reason if the garbage collector would delete data or an endpoint together with an object.
func (r removal) checkDependents(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	graph, err := r.graphOf(ctx, live.GetNamespace())
	if err != nil {
		return "", err
	}
	for _, d := range graph.descendants(live.GetUID()) {
		kind := kindOf(d.ObjectReference).GroupKind()
		if d.keep == "false" || !isKept(d.keep) && !mayHoldData(kind) || d.keep == "" && kind == claimKind && !d.bound {
			continue
		}
		object, err := r.getDependent(ctx, d)
		reason := reasonKeep
		switch {
		case apierrors.IsNotFound(err):
			continue
		case apierrors.IsForbidden(err):
			return "it owns a " + d.Kind + " that may hold data, and that the acting identity may not read", nil
		case err == nil && !isKept(d.keep):
			reason, err = r.checkContents(ctx, object)
		}
		if err != nil {
			return "", err
		}
		if reason != "" {
			return fmt.Sprintf("deleting it would also delete %s: %s", Describe(d.ObjectReference), reason), nil
		}
	}
	return "", nil
}

func (r removal) getDependent(ctx context.Context, d dependent) (*unstructured.Unstructured, error) {
	served, _ := r.catalog.lookup(kindOf(d.ObjectReference))
	return r.client.objects(served.resource, d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
}

// recordCascade records, in a dry run, what the garbage collector would delete with an object, as far as the caller may read it.
func (r removal) recordCascade(ctx context.Context, live *unstructured.Unstructured) error {
	if !r.isDryRun {
		return nil
	}
	graph, err := r.graphOf(ctx, live.GetNamespace())
	descendants, id := graph.descendants(live.GetUID()), keyOf(referenceTo(live))
	r.cascades[id] = nil
	for _, d := range descendants[:min(len(descendants), maxCascade)] {
		if _, err := r.getDependent(ctx, d); err == nil {
			r.cascades[id] = append(r.cascades[id], d.ObjectReference)
		}
	}
	return err
}
