package hosting

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// create is safe to repeat, because SageMaker rejects a second endpoint of the same name.
func (r *syncer) create(ctx context.Context) (lifecycle.Outcome, error) {
	// status.rollout records the last create, update or delete call. Accepted is set once SageMaker is known to have taken it.
	creating, earlier := r.waiting(types.EndpointStatusCreating), r.status.Rollout
	unconfirmed := r.rolloutIs(v1.RolloutCreate) && !earlier.Accepted
	if r.RecentlyCreated() && !r.deleted() && (!unconfirmed || earlier.SpecDigest != r.desired.createDigest) {
		return creating, nil
	}
	r.forgetEndpoint()
	if blocked, err := r.findPreviousResource(ctx); blocked != nil || err != nil {
		return *cmp.Or(blocked, &creating), err
	}
	if blocked := r.missingInput(); blocked != nil {
		return *blocked, nil
	}
	config := r.configName(r.desired.config)
	if err := r.provision(ctx, config, r.desired.config); err != nil {
		return creating, err
	}
	rollout := &v1.Rollout{
		Operation: v1.RolloutCreate, EndpointConfigName: config, SpecDigest: r.desired.createDigest, Capacities: r.desired.capacities,
		StartTime: r.Now(), Retries: retriesAfter(earlier, r.desired.createDigest),
	}
	r.status.Rollout = rollout
	// guardrails is spec.deploymentConfig, which AWS calls deployment guardrails.
	err := r.Create(ctx, r.status.CreationTime != nil, func(tags []types.Tag) error {
		_, err := r.AWS.CreateEndpoint(ctx, &sdk.CreateEndpointInput{EndpointName: &r.name, EndpointConfigName: &config, DeploymentConfig: r.desired.guardrails, Tags: tags})
		return err
	})
	switch {
	case err == nil:
		rollout.Accepted, r.status.EndpointStatus = true, string(types.EndpointStatusCreating)
		r.Eventf("Creating", "creating endpoint %s on config %s", r.name, config)
	case sagemaker.ReasonOf(err) == sagemaker.Exists:
		// A later reconcile reads the endpoint's owner tag.
		r.status.Rollout = earlier
		return creating, nil
	case !sagemaker.MayHaveSucceeded(err):
		r.status.Rollout = earlier
	}
	return creating, r.recheckInventory(config, err)
}

// findPreviousResource looks for an endpoint of an earlier object with the same name, such as one that was lost with its etcd data.
// Its generated name came from another UID, so creating an endpoint would add a second one.
func (r *syncer) findPreviousResource(ctx context.Context) (*lifecycle.Outcome, error) {
	if r.spec.EndpointName != "" || !r.MayHavePreviousResource() {
		return nil, nil
	}
	endpoints, err := r.AWS.AllEndpoints(ctx)
	if err != nil && !r.LookupDenied("ListEndpoints", err) {
		return nil, err
	}
	for _, endpoint := range endpoints {
		name := aws.ToString(endpoint.EndpointName)
		if !strings.HasPrefix(name, generatedName(r.deployment.Name, "")) || endpoint.EndpointStatus == types.EndpointStatusDeleting {
			continue
		}
		previous, err := r.PreviousOwner(ctx, aws.ToString(endpoint.EndpointArn))
		if err != nil {
			return nil, err
		}
		if previous != nil {
			return new(lifecycle.Stalled(lifecycle.ReasonPreviousFound, fmt.Sprintf(
				"endpoint %[1]s belongs to an earlier object of this name; to take it over, set spec.endpointName to %[1]s and spec.adoptExisting to true; "+
					"to create a second endpoint, set spec.endpointName to a new name", name))), nil
		}
	}
	return r.NoPreviousFound("spec.endpointName"), nil
}

// replaceFailed deletes a Failed endpoint, which accepts no other call, once the spec has changed or a retry is due.
func (r *syncer) replaceFailed(ctx context.Context) (lifecycle.Outcome, error) {
	// fleetMatchesSpec is true if the live config differs from the spec only in what can change in place.
	if r.status.Rollout == nil && r.fleetMatchesSpec() {
		r.status.Rollout = &v1.Rollout{Operation: v1.RolloutCreate, EndpointConfigName: r.liveConfig(), SpecDigest: r.desired.createDigest, Accepted: true}
	}
	rollout, deletion := r.status.Rollout, v1.Rollout{SpecDigest: r.desired.createDigest}
	if rollout != nil && rollout.SpecDigest == r.desired.digestFor(rollout.Operation) {
		if rollout.Operation != v1.RolloutDelete && !r.retryIsDue(rollout) {
			failure := cmp.Or(r.status.FailureReason, "the endpoint has failed")
			if rollout.Failure == "" {
				r.recordFailure(rollout, failure)
			}
			rollout.Failure = failure
			return r.failed(state.ReasonEndpointFailed, rollout, retryAdvice), nil
		}
		deletion.Retries = retriesAfter(rollout, rollout.SpecDigest)
	}
	if !r.deleted() {
		klog.FromContext(ctx).Info("Replacing the failed endpoint", "endpoint", r.name, "retries", deletion.Retries)
	}
	return r.deleteEndpoint(ctx, deletion)
}
