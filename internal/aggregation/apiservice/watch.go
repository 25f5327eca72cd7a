package apiservice

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/fence"
)

// watchHost enqueues a reconcile for each relevant change in the host cluster, and returns a cache of the host's CRDs.
func (r *Registrar) watchHost(ctx context.Context) (client.Reader, error) {
	named := func(name string) cache.ByObject {
		return cache.ByObject{
			Namespaces: map[string]cache.Config{r.Namespace: {}},
			Field:      fields.OneTermEqualSelector("metadata.name", name),
		}
	}
	watched := map[client.Object]cache.ByObject{
		&apiextensionsv1.CustomResourceDefinition{}: {Transform: withoutSchemas},
		&apiregistrationv1.APIService{}:             {},
		&corev1.ConfigMap{}:                         named(fence.PairingName),
		&corev1.Service{}:                           named(ServiceName),
	}
	informers, err := cache.New(r.HostConfig, cache.Options{Scheme: r.Host.Scheme(), Mapper: r.Host.RESTMapper(), ByObject: watched})
	if err != nil {
		return nil, fmt.Errorf("watching the host: %w", err)
	}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    r.onEvent,
		UpdateFunc: r.onUpdate,
		DeleteFunc: r.onEvent,
	}
	for kind := range watched {
		informer, err := informers.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return nil, fmt.Errorf("watching %T on the host: %w", kind, err)
		}
	}
	go func() {
		if err := informers.Start(ctx); err != nil {
			klog.ErrorS(err, "Could not watch the host")
		}
	}()
	informers.WaitForCacheSync(ctx)
	return informers, nil
}

// onUpdate ignores a new etcd revision in the ConfigMap that identifies the store, which the replicas write themselves.
func (r *Registrar) onUpdate(old, current any) {
	if record, ok := current.(*corev1.ConfigMap); ok && !fence.NeedsCheck(old.(*corev1.ConfigMap), record) {
		return
	}
	r.onEvent(current)
}

// onEvent ignores the CRDs and APIServices of other groups.
func (r *Registrar) onEvent(event any) {
	object, ok := event.(client.Object)
	if !ok || object.GetNamespace() != "" || slices.ContainsFunc(r.Kinds, func(kind *genericregistry.Storage) bool {
		return strings.HasSuffix(object.GetName(), "."+kind.Describe().Group)
	}) {
		r.Enqueue()
	}
}

// withoutSchemas removes the bulk of each CRD, so that the cache stays small.
func withoutSchemas(object any) (any, error) {
	if crd, ok := object.(*apiextensionsv1.CustomResourceDefinition); ok {
		crd.ManagedFields = nil
		delete(crd.Annotations, corev1.LastAppliedConfigAnnotation)
		for i := range crd.Spec.Versions {
			crd.Spec.Versions[i].Schema = nil
		}
	}
	return object, nil
}
