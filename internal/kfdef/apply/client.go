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

// clusterClient is the only way in which a Sync writes to the cluster, so that DryRun can replace it.
type clusterClient interface {
	discover(ctx context.Context) (catalog, error)
	objects(resource schema.GroupVersionResource, namespace string) objectAPI
	list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error)
	// setWatches and cachedResourceVersion are implemented by watcher.
	setWatches(kfdef types.NamespacedName, resources sets.Set[schema.GroupVersionResource])
	cachedResourceVersion(resource schema.GroupVersionResource, namespace, name string) string
}

// objectAPI is the part of a dynamic client that a sync uses.
type objectAPI interface {
	Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error)
	Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions, subresources ...string) (*unstructured.Unstructured, error)
	Apply(ctx context.Context, name string, object *unstructured.Unstructured, options metav1.ApplyOptions, subresources ...string) (*unstructured.Unstructured, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*unstructured.Unstructured, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions, subresources ...string) error
}

// userClient is a clusterClient that impersonates one user.
type userClient struct {
	*watcher
	cluster  *Cluster
	core     corev1client.SecretsGetter
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

func (c *Cluster) impersonate(user rest.ImpersonationConfig) (_ *userClient, err error) {
	a, config := &userClient{watcher: c.watcher, cluster: c}, rest.CopyConfig(c.config)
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

func (a *userClient) discover(ctx context.Context) (catalog, error) {
	return discover(ctx, a.cluster.discovery)
}

func (a *userClient) objects(resource schema.GroupVersionResource, namespace string) objectAPI {
	return a.dynamic.Resource(resource).Namespace(namespace)
}

func (a *userClient) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (*metav1.PartialObjectMetadataList, error) {
	return a.metadata.Resource(resource).Namespace(namespace).List(ctx, options)
}
