package lifecycle

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

func (k Kind[T]) newPass(obj T, store client.Reader, clock clock.PassiveClock, checkpoint func(context.Context) error) *Pass {
	spec, status, _ := k.Parts(obj)
	exists := func(ctx context.Context, owner sagemaker.Owner) (bool, error) { return k.exists(ctx, store, owner) }
	return &Pass{object: obj, spec: spec, status: status, clock: clock, exists: exists, Checkpoint: checkpoint}
}

// step is all that a pass does in SageMaker.
func (k Kind[T]) step(ctx context.Context, connector *sagemaker.Connector, pass *Pass, obj T) (outcome Outcome, err error) {
	deleting := obj.GetDeletionTimestamp() != nil
	if k.AtRest != nil && !deleting {
		if state := k.AtRest(obj); state != nil {
			return Outcome{State: *state, Done: true}, nil
		}
	}
	if pass.AWS, err = connector.Connect(ctx, obj.GetNamespace(), pass.spec); err != nil {
		return outcome, err
	}
	if pass.grant, err = connector.GrantFor(obj.GetNamespace()); err != nil {
		return outcome, err
	}
	if err := pass.sameAccount(); err != nil {
		return outcome, err
	}
	if deleting {
		return k.Remove(ctx, pass, obj)
	}
	return k.Sync(ctx, pass, obj)
}

func (k Kind[T]) exists(ctx context.Context, store client.Reader, owner sagemaker.Owner) (bool, error) {
	list, found := k.NewList(), false
	if err := store.List(ctx, list, client.InNamespace(owner.Namespace)); err != nil {
		return false, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		found = found || item.(client.Object).GetUID() == owner.UID
		return nil
	})
	return found, err
}
