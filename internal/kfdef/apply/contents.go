package apply

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const pageSize = 500

// findInstance returns a reason to keep a CRD that still has custom resources. The KfDef's obsolete ones are deleted by now.
// It reads the CRD itself, because discovery lags behind a new one.
func (r removal) findInstance(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &crd); err != nil {
		return "", err
	}
	if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
		return "", nil
	}
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
	for _, version := range crd.Spec.Versions {
		// The storage version can be listed without a conversion webhook.
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	if resource.Version == "" {
		return "its kind is not served, so its objects cannot be listed", nil
	}
	return r.findFirst(ctx, crd.Spec.Names.Kind, resource, metav1.NamespaceAll, func(object *metav1.PartialObjectMetadata) bool {
		// terminating is set if the KfDef's own namespace is being deleted.
		return !r.terminating || object.Namespace != r.kfdef.Namespace
	})
}

var (
	// transientKinds are created automatically, and hold no user data.
	transientKinds = sets.New("Event", "Event.events.k8s.io", "Endpoints", "EndpointSlice.discovery.k8s.io", "Lease.coordination.k8s.io")
	// defaultObjects are created in every namespace by Kubernetes, Istio or OpenShift.
	defaultObjects = sets.New(
		"ServiceAccount default", "ConfigMap kube-root-ca.crt", "ConfigMap istio-ca-root-cert", "ConfigMap istio-ca-crl",
		"ServiceAccount builder", "ServiceAccount deployer", "ServiceAccount pipeline",
		"RoleBinding system:image-pullers", "RoleBinding system:image-builders", "RoleBinding system:deployers",
		"RoleBinding pipelines-scc-rolebinding", "RoleBinding openshift-pipelines-edit",
		"ConfigMap openshift-service-ca.crt", "ConfigMap odh-trusted-ca-bundle", "ConfigMap config-service-cabundle", "ConfigMap config-trusted-cabundle",
	)
)

// isDefaultObject also covers the default ServiceAccounts' Secrets, and OLM's copies of cluster-wide operators.
func isDefaultObject(kind schema.GroupKind, object *metav1.PartialObjectMetadata) bool {
	for _, annotation := range []string{"kubernetes.io/service-account.name", "openshift.io/internal-registry-auth-token.service-account"} {
		if kind == secretKind && defaultObjects.Has("ServiceAccount "+object.Annotations[annotation]) {
			return true
		}
	}
	return defaultObjects.Has(kind.Kind+" "+object.Name) || kind.Kind == "ClusterServiceVersion" && object.Labels["olm.copiedFrom"] != ""
}

// findContents returns a reason to keep a namespace that has an object which was not created automatically.
func (r removal) findContents(ctx context.Context, namespace string) (string, error) {
	if r.catalog.unavailable.Len() > 0 {
		return "", fmt.Errorf("its contents cannot be listed while %q are unavailable", sets.List(r.catalog.unavailable))
	}
	for _, kind := range r.catalog.sortedKinds() {
		api := r.catalog.kinds[kind][0]
		if !api.namespaced {
			continue
		}
		reason, err := r.findFirst(ctx, kind.Kind, api.resource, namespace, func(object *metav1.PartialObjectMetadata) bool {
			// An owner in the same namespace is either deleted already, or is found when its own kind is listed.
			hasLocalOwner := slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
				ownerAPI, isServed := r.catalog.lookupAnyVersion(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
				return !isServed || ownerAPI.namespaced
			})
			return mayHoldData(kind) || !hasLocalOwner && !isDefaultObject(kind, object)
		})
		if reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

func (r removal) findFirst(ctx context.Context, kind string, resource schema.GroupVersionResource, namespace string, counts func(*metav1.PartialObjectMetadata) bool,
) (reason string, err error) {
	list := func(ctx context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
		return r.client.list(ctx, resource, namespace, options)
	}
	err = eachObject(ctx, list, func(object *metav1.PartialObjectMetadata) bool {
		if counts(object) {
			reason = "it holds " + Describe(kfdefv1.ObjectReference{Kind: kind, Namespace: object.Namespace, Name: object.Name})
		}
		return reason == ""
	})
	return reason, err
}
