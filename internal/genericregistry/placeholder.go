package genericregistry

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/readiness"
)

// The reasons in the Ready condition of a placeholder.
const (
	ReasonMissingFromStore = "MissingFromStore"
	ReasonUndecodable      = "Undecodable"
)

// Placeholder describes a stub that is listed in place of an object that is missing from etcd or corrupt. It has a name and no spec.
// Leaving the name out of lists is not an option: the garbage collector would treat that as a deletion, and delete the children.
type Placeholder struct {
	Name            types.NamespacedName
	UID             types.UID
	Reason, Message string
}

func (d *Definition[T, Spec, Status]) newPlaceholder(p Placeholder, created time.Time) runtime.Object {
	// hub is the internal version of the kind, and public casts it to the versioned type T.
	object := &hub[T, Spec, Status]{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.Name.Namespace, Name: p.Name.Name, UID: p.UID, Generation: 1, CreationTimestamp: metav1.NewTime(created),
		Annotations: map[string]string{kinds.PlaceholderAnnotation: p.Message},
	}}
	readiness.Report(d.Conditions(object.public()), readiness.State{Level: readiness.Stalled, Reason: p.Reason, Message: p.Message}, 1, created)
	return object
}

// IsPlaceholder reports whether the object is a placeholder.
func IsPlaceholder(object metav1.Object) bool {
	return object.GetAnnotations()[kinds.PlaceholderAnnotation] != ""
}

// IsMissing reports whether an object from Each is a placeholder for one that the store lacks.
func (s *Storage) IsMissing(object metav1.Object) bool {
	return IsPlaceholder(object) && s.readyReason(object) == ReasonMissingFromStore
}

func (d *Definition[T, Spec, Status]) readyReason(object metav1.Object) string {
	return readiness.Of(*d.Conditions(object.(*hub[T, Spec, Status]).public())).Reason
}

// rejectPlaceholder returns a 503 with the placeholder's message, and nil for any other object.
func rejectPlaceholder(object runtime.Object) error {
	if message := object.(metav1.Object).GetAnnotations()[kinds.PlaceholderAnnotation]; message != "" {
		return apierrors.NewServiceUnavailable(message)
	}
	return nil
}

// CreatePlaceholder stores a placeholder, unless an object has its name.
func (s *Storage) CreatePlaceholder(ctx context.Context, p Placeholder) error {
	key, err := s.store.KeyFunc(request.WithNamespace(ctx, p.Name.Namespace), p.Name.Name)
	if err != nil {
		return err
	}
	if err := s.store.Storage.Storage.Create(ctx, key, s.newPlaceholder(p, time.Now()), s.store.New(), 0); !storage.IsExist(err) {
		return err
	}
	return nil
}

// DeletePlaceholder deletes the placeholder with this name and UID, if there is one.
func (s *Storage) DeletePlaceholder(ctx context.Context, name types.NamespacedName, uid types.UID) error {
	key, err := s.store.KeyFunc(request.WithNamespace(ctx, name.Namespace), name.Name)
	if err != nil {
		return err
	}
	err = s.store.Storage.Storage.Delete(ctx, key, s.store.New(), &storage.Preconditions{UID: &uid}, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{})
	if storage.IsNotFound(err) || storage.IsInvalidObj(err) {
		return nil
	}
	return err
}
