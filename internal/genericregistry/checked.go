package genericregistry

import (
	"context"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
)

// checkedStorage adds mlplane's checks to a kind's etcd storage: that etcd's data has not been replaced while the server
// runs, that objects are within the size limit, and that no request reads or updates a placeholder (a stub that is listed
// in place of a missing or corrupt object). It also tracks the etcd revision of the last write.
type checkedStorage struct {
	storage.Interface
	kind *Storage
}

// verified returns the result of an operation, unless the store has been replaced. It must be called after the operation.
func (c checkedStorage) verified(ctx context.Context, result error) error {
	if c.kind.VerifyStore != nil {
		if err := c.kind.VerifyStore(ctx); err != nil {
			return apierrors.NewServiceUnavailable(err.Error())
		}
	}
	return result
}

// afterWrite records the revision of out, the stored object, and verifies the store.
func (c checkedStorage) afterWrite(ctx context.Context, out runtime.Object, err error) error {
	if err == nil {
		revision, _ := strconv.ParseInt(out.(metav1.Object).GetResourceVersion(), 10, 64)
		for last := c.kind.lastWrite.Load(); last < revision && !c.kind.lastWrite.CompareAndSwap(last, revision); {
			last = c.kind.lastWrite.Load()
		}
	}
	return c.verified(ctx, asTooLarge(err))
}

func (c checkedStorage) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	err := c.kind.corrupt.retry(func() error { return c.Interface.Get(ctx, key, options, out) })
	if info, isRequest := request.RequestInfoFrom(ctx); err == nil && isRequest && info.Verb != "delete" && info.Verb != "deletecollection" {
		err = rejectPlaceholder(out)
	}
	return c.verified(ctx, err)
}

func (c checkedStorage) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	return c.verified(ctx, c.kind.corrupt.retry(func() error { return c.Interface.GetList(ctx, key, options, list) }))
}

func (c checkedStorage) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	events, err := c.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	if err := c.verified(ctx, nil); err != nil {
		events.Stop()
		return nil, err
	}
	return events, nil
}

func (c checkedStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	ctx, _ = withSizeLimit(ctx)
	return c.afterWrite(ctx, out, c.Interface.Create(ctx, key, obj, out, ttl))
}

func (c checkedStorage) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return c.afterWrite(ctx, out, c.Interface.Delete(ctx, key, out, preconditions, validate, cached, options))
}

func (c checkedStorage) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	_, isRequest := request.RequestInfoFrom(ctx)
	ctx, limit := withSizeLimit(ctx)
	var terminating, dropManagedFields bool
	checked := func(current runtime.Object, response storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if err := rejectPlaceholder(current); isRequest && err != nil {
			return nil, nil, err
		}
		updated, ttl, err := update(current, response)
		if err != nil {
			return nil, nil, err
		}
		if terminating = updated.(metav1.Object).GetDeletionTimestamp() != nil; terminating {
			*limit = noSizeLimit
		}
		if dropManagedFields {
			updated.(metav1.Object).SetManagedFields(nil)
		}
		return updated, ttl, nil
	}
	write := func() error {
		return c.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, checked, cached)
	}
	err := c.kind.corrupt.retry(write)
	// An earlier release may have stored the object with no room for a deletion timestamp.
	if _, tooLarge := errors.AsType[tooLargeError](asTooLarge(err)); tooLarge && terminating {
		dropManagedFields = true
		err = write()
	}
	return c.afterWrite(ctx, out, err)
}
