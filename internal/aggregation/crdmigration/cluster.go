package crdmigration

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/host"
)

// Cluster holds the clients for the host cluster, and what its administrator has agreed to.
type Cluster struct {
	Client  client.Client
	Objects dynamic.Interface
	REST    rest.Interface
	// DropVersions lists the versions, as GROUP/VERSION, in which a CRD migration may stop serving mlplane's kinds.
	DropVersions []string
}

// NewCluster adds the other clients to c.
func NewCluster(config *rest.Config, c client.Client, dropVersions []string) (Cluster, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return Cluster{}, err
	}
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Cluster{}, err
	}
	return Cluster{Client: c, Objects: objects, REST: api.RESTClient(), DropVersions: dropVersions}, nil
}

func (c Cluster) resource(definition *crd, version string) dynamic.NamespaceableResourceInterface {
	return c.Objects.Resource(schema.GroupVersionResource{Group: definition.Spec.Group, Version: version, Resource: definition.Spec.Names.Plural})
}

// listServed returns a CRD's objects as its users see them. A CRD that serves no version has none.
func (c Cluster) listServed(ctx context.Context, definition *crd) ([]unstructured.Unstructured, error) {
	versions := ServedVersions(definition)
	if len(versions) == 0 {
		return nil, nil
	}
	// Reading through a version prunes the fields that its schema lacks, and the last version usually has them all.
	objects, err := host.ListAll(ctx, c.resource(definition, versions[len(versions)-1]))
	if err != nil {
		return nil, fmt.Errorf("listing the objects of %s: %w", definition.Name, err)
	}
	return objects, nil
}

func removeFinalizers(ctx context.Context, resource dynamic.NamespaceableResourceInterface, object *unstructured.Unstructured) error {
	if len(object.GetFinalizers()) == 0 {
		return nil
	}
	_, err := resource.Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	return client.IgnoreNotFound(err)
}

// forceDelete deletes an object and then removes its finalizers. In the other order, an interruption could leave
// an object without the finalizer that shows who created it.
func forceDelete(ctx context.Context, resource dynamic.NamespaceableResourceInterface, object *unstructured.Unstructured) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
	if err := resource.Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), options); err != nil {
		return client.IgnoreNotFound(err)
	}
	return removeFinalizers(ctx, resource, object)
}
