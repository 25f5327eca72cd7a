package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// access is a pass's only way to write to the cluster, so that a rehearsal can take its place.
type access interface {
	discover(ctx context.Context) (catalog, error)
	objects(resource schema.GroupVersionResource, namespace string) objectAPI
	list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error)
	// want and version are the watcher's.
	want(kfdef types.NamespacedName, resources sets.Set[schema.GroupVersionResource])
	version(resource schema.GroupVersionResource, namespace, name string) string
}

// objectAPI is the part of a dynamic client that a pass uses.
type objectAPI interface {
	Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error)
	Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions, subresources ...string) (*unstructured.Unstructured, error)
	Apply(ctx context.Context, name string, object *unstructured.Unstructured, options metav1.ApplyOptions, subresources ...string) (*unstructured.Unstructured, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*unstructured.Unstructured, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions, subresources ...string) error
}

// userAccess is the real cluster, with one user's rights.
type userAccess struct {
	*watcher
	cluster  *Cluster
	core     corev1client.SecretsGetter
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

func (c *Cluster) as(user rest.ImpersonationConfig) (_ *userAccess, err error) {
	a, config := &userAccess{watcher: c.watcher, cluster: c}, rest.CopyConfig(c.config)
	config.Impersonate = user
	if a.core, err = corev1client.NewForConfig(config); err != nil {
		return nil, err
	}
	if a.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	a.metadata, err = metadata.NewForConfig(config)
	return a, err
}

func (a *userAccess) discover(ctx context.Context) (catalog, error) {
	return discover(ctx, a.cluster.discovery)
}

func (a *userAccess) objects(resource schema.GroupVersionResource, namespace string) objectAPI {
	return a.dynamic.Resource(resource).Namespace(namespace)
}

func (a *userAccess) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (*metav1.PartialObjectMetadataList, error) {
	return a.metadata.Resource(resource).Namespace(namespace).List(ctx, options)
}
