package hosting

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func (r *syncer) sync(ctx context.Context) (outcome lifecycle.Outcome, err error) {
	if err := r.prepare(ctx); err != nil {
		return outcome, err
	}
	if r.live == nil {
		return r.create(ctx)
	}
	switch r.live.EndpointStatus {
	case types.EndpointStatusFailed:
		return r.replaceFailed(ctx)
	case types.EndpointStatusInService, types.EndpointStatusOutOfService, types.EndpointStatusUpdateRollbackFailed:
		return r.converge(ctx)
	default:
		return r.inTransition(), nil
	}
}

// prepare reads the endpoint and the spec's inputs, and computes the desired state.
func (r *syncer) prepare(ctx context.Context) error {
	r.ReadSecrets(ctx, r.variables())
	if err := r.observe(ctx); err != nil {
		return err
	}
	if err := r.pinArtifacts(ctx); err != nil {
		return err
	}
	if err := r.compareSecrets(ctx); err != nil {
		return err
	}
	if err := r.computeDesired(false); err != nil {
		return err
	}
	r.migrateStatus()
	// A changed Secret does not cause a rollout, but every rollout uses the current values.
	if !r.fleetMatchesSpec() {
		if err := r.computeDesired(true); err != nil {
			return err
		}
	}
	r.status.ModelNames = sagemaker.PairsOf(r.desired.modelNames)
	switch rollout := r.status.Rollout; {
	case r.fleetMatchesSpec():
		r.status.EndpointConfigName = r.liveConfig()
	case rollout != nil && rollout.EndpointConfigName != "" && rollout.SpecDigest == r.desired.digestFor(rollout.Operation):
		r.status.EndpointConfigName = rollout.EndpointConfigName
	default:
		r.status.EndpointConfigName = r.configName(r.desired.config)
	}
	r.trackPendingRollout()
	r.reportSecrets()
	return nil
}

// fleetMatchesSpec reports whether the live config differs from the spec only in what can change in place.
// The fleet, the instances that serve the endpoint, then needs no replacement.
func (r *syncer) fleetMatchesSpec() bool {
	if r.live == nil {
		return false
	}
	config := r.config(r.liveConfig())
	// SageMaker may reject a change of provisioned concurrency in place, so it takes a new config.
	needsConfig := func(want v1.VariantCapacity) bool {
		applied, live := findCapacity(r.status.AppliedCapacities, want.VariantName), findLive(r.live.ProductionVariants, want.VariantName)
		return applied != nil && live != nil &&
			want.ProvisionedConcurrency != applied.ProvisionedConcurrency && want.ProvisionedConcurrency != liveCapacity(*live).ProvisionedConcurrency
	}
	return config != nil && config.Digest == r.desired.fleetDigest && (r.rolloutIs(v1.RolloutCreate) || !slices.ContainsFunc(r.desired.capacities, needsConfig))
}

func (r *syncer) waiting(status types.EndpointStatus) lifecycle.Outcome {
	return lifecycle.Waiting(string(status), fmt.Sprintf("endpoint %s is %s", r.name, status))
}

// inTransition handles an endpoint that accepts no call. Edits wait, and only the last one is applied.
func (r *syncer) inTransition() lifecycle.Outcome {
	pending := r.live.PendingDeploymentSummary
	if pending != nil && r.rolloutIs(v1.RolloutUpdate) && aws.ToString(pending.EndpointConfigName) == r.status.Rollout.EndpointConfigName {
		r.status.Rollout.Accepted = true
	}
	// An autoscaler's step or AWS's maintenance does not change what the endpoint serves.
	status := r.live.EndpointStatus
	serving := status == types.EndpointStatusUpdating || status == types.EndpointStatusSystemUpdating || status == types.EndpointStatusRollingBack
	sameConfig := pending == nil || aws.ToString(pending.EndpointConfigName) == r.liveConfig()
	matchesSpec := r.fleetMatchesSpec() && r.autoscalingCurrent() && lifecycle.TagsCurrent(&r.spec.CommonSpec, &r.status.CommonStatus)
	if serving && sameConfig && !r.changeInProgress() && r.nextStep() == nil && (matchesSpec || r.rolloutFailed()) {
		return r.idleOutcome()
	}
	outcome := r.waiting(status)
	outcome.Watch = r.watch()
	return outcome
}

// converge handles an endpoint that accepts an update. A step that is blocked does not stop the steps after it,
// so that weights, counts and autoscaling can still change while a rollout cannot proceed.
func (r *syncer) converge(ctx context.Context) (lifecycle.Outcome, error) {
	if !r.resolveChanges() {
		return lifecycle.Outcome{}, errStaleRead
	}
	r.trackPendingRollout()
	steps := []func(context.Context) (*lifecycle.Outcome, error){r.syncTags, r.update}
	if r.live.EndpointStatus == types.EndpointStatusInService {
		steps = append(steps, r.scale, r.syncAutoscaling, r.cleanUp)
	}
	var blocked *lifecycle.Outcome
	var failure error
	for _, step := range steps {
		outcome, err := step(ctx)
		if err != nil && !sagemaker.IsTerminal(err) || r.changeInProgress() {
			return r.waiting(types.EndpointStatusUpdating), cmp.Or(err, failure)
		}
		blocked, failure = cmp.Or(blocked, outcome), cmp.Or(failure, err)
	}
	outcome := r.idleOutcome()
	if blocked != nil {
		outcome = *blocked
	}
	return outcome, failure
}

func (r *syncer) syncTags(ctx context.Context) (*lifecycle.Outcome, error) {
	if !lifecycle.TagsCurrent(&r.spec.CommonSpec, &r.status.CommonStatus) {
		if err := r.verifyOwner(ctx); err != nil {
			return nil, err
		}
		if err := r.SyncTags(ctx, r.ownedARNs()...); err != nil {
			return nil, err
		}
	}
	if r.ClusterTagCurrent() {
		return nil, nil
	}
	err := r.verifyOwner(ctx)
	if err == nil {
		err = r.SyncClusterTag(ctx, r.status.EndpointARN)
	}
	return nil, r.RetryLater(err)
}

// cleanUp deletes the configs and models that are neither live nor desired.
func (r *syncer) cleanUp(ctx context.Context) (*lifecycle.Outcome, error) {
	if r.config(r.liveConfig()) == nil {
		return nil, nil
	}
	if r.fleetMatchesSpec() {
		// The spec was reverted. The failed rollout's config is kept until no read can still show it as pending.
		if rollout := r.status.Rollout; rollout != nil && r.ReadLagElapsed(rollout.StartTime) {
			r.status.Rollout = nil
		}
		r.status.ModelArtifacts = slices.DeleteFunc(r.status.ModelArtifacts, func(a v1.ModelArtifact) bool { return !slices.Contains(r.tuningJobs(), a.TuningJob) })
		if err := r.completeInventory(ctx); err != nil {
			return nil, err
		}
	}
	return nil, r.RetryLater(r.prune(ctx, func(entry v1.InventoryEntry) bool {
		if entry.Kind == v1.InventoryModel {
			return r.isDesiredModel(entry.Name)
		}
		attempted := r.status.Rollout != nil && entry.Name == r.status.Rollout.EndpointConfigName
		return attempted || entry.Name == r.liveConfig() || entry.Name == r.status.EndpointConfigName
	}))
}
