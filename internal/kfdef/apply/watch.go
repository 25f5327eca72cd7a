package apply

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// watcher watches the metadata of managed objects, only for the kinds that some KfDef has.
type watcher struct {
	client metadata.Interface

	mu      sync.Mutex
	ctx     context.Context
	notify  func(kfdef types.NamespacedName)
	watches map[schema.GroupVersionResource]*watch
}

type watch struct {
	objects cache.Store
	users   sets.Set[types.NamespacedName]
	stop    context.CancelFunc
}

// setWatches sets the resources that a KfDef needs watched. A watch that no KfDef needs is stopped, because its CRD may be deleted.
func (w *watcher) setWatches(kfdef types.NamespacedName, resources sets.Set[schema.GroupVersionResource]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for resource, running := range w.watches {
		if !resources.Has(resource) && running.users.Delete(kfdef).Len() == 0 {
			running.stop()
			delete(w.watches, resource)
		}
	}
	for resource := range resources {
		if w.watches[resource] == nil {
			w.watches[resource] = w.start(resource)
		}
		w.watches[resource].users.Insert(kfdef)
	}
}

func (w *watcher) start(resource schema.GroupVersionResource) *watch {
	informer := metadatainformer.NewFilteredMetadataInformer(w.client, resource, metav1.NamespaceAll, 0, nil,
		func(options *metav1.ListOptions) { options.LabelSelector = uidLabel }).Informer()
	// These fail only on an informer that has started.
	utilruntime.Must(informer.SetTransform(trimMetadata))
	utilruntime.Must(informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		// NotFound means that the CRD was deleted. The next sync stops the watch.
		if !apierrors.IsNotFound(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	}))
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: w.changed, DeleteFunc: w.changed,
		UpdateFunc: func(old, current any) { w.changed(old); w.changed(current) },
	})
	utilruntime.Must(err)
	ctx, stop := context.WithCancel(w.ctx)
	started := &watch{objects: informer.GetStore(), users: sets.New[types.NamespacedName](), stop: stop}
	go informer.RunWithContext(ctx)
	go func() {
		// An object that was deleted before the first list causes no event, so reconcile once more.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for user := range started.users {
				w.notify(user)
			}
		}
	}()
	return started
}

func trimMetadata(item any) (any, error) {
	if object, ok := item.(*metav1.PartialObjectMetadata); ok {
		object.ObjectMeta = metav1.ObjectMeta{
			Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion,
			Annotations: map[string]string{managerAnnotation: object.Annotations[managerAnnotation]},
		}
	}
	return item, nil
}

func (w *watcher) changed(item any) {
	if last, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = last.Obj
	}
	if object, ok := item.(metav1.Object); ok {
		if kfdef := managerOf(object); kfdef.Name != "" {
			w.notify(kfdef)
		}
	}
}

// managerOf returns the KfDef that an object's annotation names, or the zero value.
func managerOf(object metav1.Object) types.NamespacedName {
	name, err := cache.ParseObjectName(object.GetAnnotations()[managerAnnotation])
	if err != nil || name.Namespace == "" {
		return types.NamespacedName{}
	}
	return name.AsNamespacedName()
}

// cachedResourceVersion returns the resource version at which an object was last seen, or "".
func (w *watcher) cachedResourceVersion(resource schema.GroupVersionResource, namespace, name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running := w.watches[resource]; running != nil {
		if item, found, _ := running.objects.GetByKey(cache.NewObjectName(namespace, name).String()); found {
			return item.(metav1.Object).GetResourceVersion()
		}
	}
	return ""
}
