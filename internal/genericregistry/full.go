package genericregistry

import (
	"context"
	"errors"
	"net/http"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// noSpaceExplainer replaces etcd's "mvcc: database space exceeded" with what to do about it.
type noSpaceExplainer struct {
	storage.Interface
}

func (e noSpaceExplainer) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return explainNoSpace(e.Interface.Create(ctx, key, obj, out, ttl))
}

func (e noSpaceExplainer) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return explainNoSpace(e.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached))
}

func explainNoSpace(err error) error {
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Reason: "InsufficientStorage",
		Message: "the mlplane store or its disk is full, and nothing was written: delete objects, free disk space or raise --store-quota. " +
			"The embedded etcd takes writes again as soon as there is room",
	}}
}
