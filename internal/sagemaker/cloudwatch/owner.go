package cloudwatch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/sagemaker"
)

// UntilDeleted returns a Locate that first uses the given object, and later the stored one, until the object or its resource is deleted.
func UntilDeleted[T any](objects genericregistry.Objects[T], obj *T, locate func(context.Context, *T) (*Source, error)) Locate {
	owner, opened := any(obj).(metav1.Object), false
	return func(ctx context.Context) (*Source, error) {
		if !opened {
			source, err := locate(ctx, obj)
			opened = err == nil
			return source, err
		}
		stored, err := objects.Get(ctx, owner.GetName(), &metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && any(stored).(metav1.Object).GetUID() != owner.GetUID() {
			return nil, errGone
		} else if err != nil {
			return nil, err
		}
		source, err := locate(ctx, stored)
		if reason := sagemaker.ReasonOf(err); reason == sagemaker.NoEndpoint || reason == sagemaker.NoResource {
			return nil, errGone
		}
		return source, err
	}
}
