package hosting

import (
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// remove deletes the endpoint and, only once that is gone, its configs and models.
func (r *syncer) remove(ctx context.Context) (lifecycle.Outcome, error) {
	outcome, err := r.removeEndpoint(ctx)
	if sagemaker.ReasonOf(err) == sagemaker.Conflict {
		// The endpoint's new owner needs its config and models.
		if r.config(r.liveConfig()) != nil {
			return lifecycle.Outcome{Done: true}, nil
		}
	} else if err != nil || !outcome.Done {
		return outcome, err
	}
	if err := r.prune(ctx, func(v1.InventoryEntry) bool { return false }); err != nil {
		return lifecycle.Outcome{}, err
	}
	for _, entry := range r.status.Inventory {
		r.Eventf("ResourceKept", "%s %s was not deleted, because another endpoint may use it", entry.Kind, entry.Name)
	}
	return lifecycle.Outcome{Done: true}, nil
}

func (r *syncer) removeEndpoint(ctx context.Context) (lifecycle.Outcome, error) {
	if err := r.observe(ctx); err != nil {
		return lifecycle.Outcome{}, err
	}
	if r.live == nil {
		if !r.deleted() && r.RecentlyCreated() {
			return lifecycle.Waiting("Deleting", "checking that endpoint "+r.name+", which was requested moments ago, does not exist"), nil
		}
		return lifecycle.Outcome{Done: true}, r.removeAllAutoscaling(ctx)
	}
	status := r.live.EndpointStatus
	r.status.EndpointStatus = string(types.EndpointStatusDeleting)
	outcome := r.waiting(types.EndpointStatusDeleting)
	switch status {
	case types.EndpointStatusDeleting:
	case types.EndpointStatusCreating, types.EndpointStatusUpdating, types.EndpointStatusSystemUpdating, types.EndpointStatusRollingBack:
		outcome = lifecycle.Waiting("WaitingToDelete", fmt.Sprintf("SageMaker cannot delete endpoint %s while it is %s", r.name, status))
	default:
		return r.deleteEndpoint(ctx, v1.Rollout{})
	}
	outcome.Watch = r.watch()
	return outcome, nil
}

// deleted reports whether SageMaker has accepted the endpoint's deletion. A "not found" response is then trusted at once.
// status.rollout records the last create, update or delete call.
func (r *syncer) deleted() bool { return r.rolloutIs(v1.RolloutDelete) && r.status.Rollout.Accepted }

func (r *syncer) deleteEndpoint(ctx context.Context, record v1.Rollout) (lifecycle.Outcome, error) {
	deleting := r.waiting(types.EndpointStatusDeleting)
	if r.deleted() && !r.ReadLagElapsed(r.status.Rollout.StartTime) {
		return deleting, nil
	}
	if err := r.verifyOwner(ctx); err != nil {
		return deleting, err
	}
	if err := r.removeAllAutoscaling(ctx); err != nil {
		return deleting, err
	}
	record.Operation = v1.RolloutDelete
	err := r.sendRollout(ctx, record, func() error {
		_, err := r.AWS.DeleteEndpoint(ctx, &sdk.DeleteEndpointInput{EndpointName: &r.name})
		return err
	})
	if err == nil {
		r.status.EndpointStatus = string(types.EndpointStatusDeleting)
		r.Eventf("Deleting", "deleting endpoint %s", r.name)
	}
	return deleting, err
}
