package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/etcd"
)

// Restore writes a backup that has passed Validate into a store. It fails if a server is using the store, or, without replace, if that holds objects.
func (f *File) Restore(ctx context.Context, records *etcd.Client, kinds []*genericregistry.Storage, replace bool) error {
	if err := records.EnsureUnused(ctx); err != nil {
		return err
	}
	return records.WithLock(ctx, "restore", func(ctx context.Context) error { return f.restore(ctx, records, kinds, replace) })
}

func (f *File) restore(ctx context.Context, records *etcd.Client, kinds []*genericregistry.Storage, replace bool) error {
	before, _, err := records.Identity(ctx)
	if err != nil {
		return err
	}
	if !replace && !before.Restoring {
		if err := ensureEmpty(ctx, kinds); err != nil {
			return err
		}
	}
	identity := before
	// Restoring keeps the store from being served. Restored makes the controllers only observe the objects at the next start.
	identity.Restoring, identity.Restored = true, true
	if err := records.SetIdentity(ctx, identity); err != nil {
		return err
	}
	// A server registers and then reads Restoring, so one that starts now either sees the flag or is seen here.
	if err := records.EnsureUnused(ctx); err != nil {
		return errors.Join(err, records.SetIdentity(ctx, before))
	}
	for _, kind := range kinds {
		objects := slices.DeleteFunc(slices.Clone(f.Objects), func(object unstructured.Unstructured) bool {
			return object.GroupVersionKind() != kind.Describe().Preferred()
		})
		if err := kind.Restore(ctx, objects); err != nil {
			return fmt.Errorf("%w; the store is not served until the restore is repeated", err)
		}
	}
	identity.Restoring = false
	return records.SetIdentity(ctx, identity)
}

func ensureEmpty(ctx context.Context, kinds []*genericregistry.Storage) error {
	for _, kind := range kinds {
		stored, err := kind.Stored(ctx)
		if err != nil {
			return err
		}
		if len(stored) > 0 {
			return fmt.Errorf("the store holds %d %s: restore into an empty one, or give --replace to delete them", len(stored), kind.Describe().Plural)
		}
	}
	return nil
}
