package genericregistry

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
)

// importWorkers lets etcd batch its disk writes.
const importWorkers = 16

// importHook changes an imported object before it is stored. version is its original API version.
type importHook func(object runtime.Object, version string)

// Stored returns the name of every object of the kind.
func (s *Storage) Stored(ctx context.Context) (sets.Set[types.NamespacedName], error) {
	all := sets.New[types.NamespacedName]()
	return all, s.Each(ctx, func(object metav1.Object) { all.Insert(nameOf(object)) })
}

// Each calls visit with every object of the kind, which it must not modify.
func (s *Storage) Each(ctx context.Context, visit func(metav1.Object)) error {
	for next := ""; ; {
		list, options := s.store.NewList(), storage.ListOptions{Recursive: true, Predicate: storage.Everything}
		// A paged list is served even while the watch cache warms up.
		options.Predicate.Limit, options.Predicate.Continue = 500, next
		if err := s.store.Storage.GetList(ctx, s.store.KeyRootFunc(ctx), options, list); err != nil {
			return fmt.Errorf("listing the stored %s: %w", s.Describe().Plural, err)
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			visit(item.(metav1.Object))
			return nil
		}); err != nil {
			return err
		}
		if next = list.(metav1.ListInterface).GetContinue(); next == "" {
			return nil
		}
	}
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Restore replaces all stored objects with these. It writes directly to storage, so they keep their
// UIDs, status and managed fields, and are not validated. It is safe to repeat after an interruption.
func (s *Storage) Restore(ctx context.Context, objects []unstructured.Unstructured) error {
	return s.replace(ctx, objects, func(runtime.Object, string) {})
}

// Adopt migrates a CRD's objects into this server. It is Restore, with the kind's Adopt hook run on each object.
func (s *Storage) Adopt(ctx context.Context, objects []unstructured.Unstructured) error {
	return s.replace(ctx, objects, s.adopt)
}

func (s *Storage) replace(ctx context.Context, objects []unstructured.Unstructured, prepare importHook) error {
	surplus, err := s.Stored(ctx)
	if err != nil {
		return err
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(importWorkers)
	write := func(name types.NamespacedName, atKey func(string) error) {
		writes.Go(func() error {
			key, err := s.store.KeyFunc(request.WithNamespace(ctx, name.Namespace), name.Name)
			if err == nil {
				err = atKey(key)
			}
			if err != nil {
				return fmt.Errorf("importing %s %s: %w", s.Describe().Kind, name, err)
			}
			return nil
		})
	}
	for i := range objects {
		surplus.Delete(nameOf(&objects[i]))
		write(nameOf(&objects[i]), func(key string) error { return s.put(ctx, key, objects[i].DeepCopy(), prepare) })
	}
	for name := range surplus {
		write(name, func(key string) error {
			return s.store.Storage.Storage.Delete(ctx, key, s.store.New(), nil, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{})
		})
	}
	return writes.Wait()
}

func (s *Storage) put(ctx context.Context, key string, source *unstructured.Unstructured, prepare importHook) error {
	version := source.GroupVersionKind().Version
	// Every version has the same fields.
	source.SetGroupVersionKind(s.Describe().Preferred())
	source.SetResourceVersion("")
	data, err := source.MarshalJSON()
	if err != nil {
		return err
	}
	object, err := runtime.Decode(s.store.Storage.Codec, data)
	if err != nil {
		return err
	}
	prepare(object, version)
	return s.store.Storage.Storage.GuaranteedUpdate(ctx, key, s.store.New(), true, nil,
		storage.SimpleUpdate(func(runtime.Object) (runtime.Object, error) { return object, nil }), nil)
}

func (d *Definition[T, Spec, Status]) adopt(object runtime.Object, storedVersion string) {
	if d.Adopt != nil {
		// hub is the internal version of the kind, and public casts it to the versioned type T.
		d.Adopt(object.(*hub[T, Spec, Status]).public(), storedVersion)
	}
}
