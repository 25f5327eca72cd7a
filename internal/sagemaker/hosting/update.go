package hosting

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// update moves the endpoint to a new config, if the spec needs one. It returns an outcome if the rollout cannot proceed.
// A rollout replaces the fleet, the instances that serve the endpoint.
func (r *syncer) update(ctx context.Context) (*lifecycle.Outcome, error) {
	if r.fleetMatchesSpec() || r.rolloutFailed() {
		return nil, nil
	}
	if blocked := r.missingInput(); blocked != nil {
		return blocked, nil
	}
	if err := r.verifyOwner(ctx); err != nil {
		return nil, err
	}
	current, blocked, err := r.describeLiveConfig(ctx)
	if current == nil {
		return blocked, err
	}
	r.readBounds(ctx)
	config := r.nextConfig(current)
	if blocked := r.checkShares(current, config); blocked != nil {
		return blocked, nil
	}
	targets := r.targetsBlocking(current, config)
	if blocked, err := r.checkDeregistration(ctx, targets...); blocked != nil || err != nil {
		return blocked, err
	}
	name := r.configName(config)
	if err := r.provision(ctx, name, config); err != nil {
		return nil, err
	}
	for _, target := range targets {
		// What is read here is registered again afterwards, so this read must succeed.
		if _, err := r.targetFor(target).Describe(ctx); err != nil {
			return nil, err
		}
		if err := r.targetFor(target).Deregister(ctx); err != nil {
			return nil, err
		}
	}

	// guardrails is spec.deploymentConfig, which AWS calls deployment guardrails.
	input := &sdk.UpdateEndpointInput{EndpointName: &r.name, EndpointConfigName: &name, DeploymentConfig: r.desired.guardrails}
	if r.keepsAllCounts(current, config) {
		// The config has the live counts too. Retaining them also covers an autoscaler's step since they were read.
		input.RetainAllVariantProperties = new(true)
		input.ExcludeRetainedVariantProperties = []types.VariantProperty{{VariantPropertyType: types.VariantPropertyTypeDesiredWeight}}
	}
	rollout := v1.Rollout{
		Operation: v1.RolloutUpdate, EndpointConfigName: name, SpecDigest: r.desired.updateDigest, Capacities: r.desired.capacities,
		Retries: retriesAfter(r.status.Rollout, r.desired.updateDigest),
	}
	klog.FromContext(ctx).Info("Rolling out a new fleet", "endpoint", r.name, "config", name, "retries", rollout.Retries)
	err = r.sendRollout(ctx, rollout, func() error {
		_, err := r.AWS.UpdateEndpoint(ctx, input)
		return err
	})
	if err == nil {
		r.Eventf("Updating", "moving endpoint %s from config %s to %s", r.name, r.liveConfig(), name)
	}
	if sagemaker.IsTerminal(err) && len(targets) > 0 {
		return nil, r.rejectedWhileDeregistered(rollout, targets[len(targets)-1], err)
	}
	return nil, r.recheckInventory(name, err)
}

// rejectedWhileDeregistered records a rejected update as a failed one, so that autoscaling is registered again.
// Its retries are minutes apart, because each one interrupts autoscaling.
func (r *syncer) rejectedWhileDeregistered(rollout v1.Rollout, target *v1.ScalableTarget, err error) error {
	if strings.Contains(err.Error(), "must be deregistered") && !r.ReadLagElapsed(target.DeregisterTime) {
		return errStaleRead
	}
	rollout.Failure = r.Secrets.Redact(err.Error())
	r.scheduleRetry(&rollout, time.Duration(15)<<min(rollout.Retries, 4))
	r.status.Rollout = &rollout
	return nil
}

// describeLiveConfig returns the config that the endpoint runs, or the reason why the endpoint cannot be updated from it.
func (r *syncer) describeLiveConfig(ctx context.Context) (*sdk.DescribeEndpointConfigOutput, *lifecycle.Outcome, error) {
	name, entry := r.liveConfig(), r.config(r.liveConfig())
	config, err := r.AWS.DescribeEndpointConfig(ctx, &sdk.DescribeEndpointConfigInput{EndpointConfigName: &name})
	switch {
	case sagemaker.ReasonOf(err) == sagemaker.NoConfig:
		if entry != nil {
			entry.ARN = ""
		}
		return nil, new(lifecycle.Stalled("LiveConfigDeleted", "SageMaker cannot update the endpoint, because its config "+name+" was deleted. "+
			"Revert this edit, so that mlplane creates that config again, and then repeat it; or create a config of that name yourself")), nil
	case err != nil:
		return nil, nil, err
	case entry != nil && entry.Borrowed:
		// A borrowed config came with an adopted endpoint, and not from a spec.
		if err := checkSupported("config "+name, unsupportedInConfig(config)); err != nil {
			return nil, nil, err
		}
	}
	return config, nil, nil
}

// resets reports whether the spec asks each rollout to discard the live values of a property.
func (r *syncer) resets(property types.VariantPropertyType) bool {
	return !ptr.Deref(r.spec.RetainAllVariantProperties, true) ||
		slices.Contains(r.spec.ExcludeRetainedVariantProperties, v1.VariantProperty{VariantPropertyType: string(property)})
}

// nextConfig returns the config for an update. It has the live weights and capacities, except those that the edit changed.
func (r *syncer) nextConfig(current *sdk.DescribeEndpointConfigOutput) *sdk.CreateEndpointConfigInput {
	config := *r.desired.config
	// The spec has no field for this, and AWS's default depends on the age of the config.
	config.MetricsConfig = current.MetricsConfig
	config.ProductionVariants = slices.Clone(config.ProductionVariants)
	keepsWeights := r.keepsLiveWeights()
	for i, want := range r.desired.capacities {
		variant, summary := &config.ProductionVariants[i], findLive(r.live.ProductionVariants, want.VariantName)
		if summary == nil {
			continue
		}
		if keepsWeights {
			variant.InitialVariantWeight = new(liveWeight(*summary))
		}
		autoscaling := r.spec.ProductionVariants[i].Autoscaling
		applied, live := ptr.Deref(findCapacity(r.status.AppliedCapacities, want.VariantName), want), liveCapacity(*summary)
		keep := func(applied, want, live int32) int32 {
			if applied != want || autoscaling == nil && r.resets(types.VariantPropertyTypeDesiredInstanceCount) {
				return want
			}
			return max(live, 1)
		}
		switch size := variant.ServerlessConfig; {
		case size == nil && summary.CurrentInstanceCount != nil:
			variant.InitialInstanceCount = new(r.withinBounds(want.VariantName, keep(applied.InstanceCount, want.InstanceCount, live.InstanceCount), autoscaling))
		case size != nil && summary.CurrentServerlessConfig != nil:
			size = new(*size)
			size.MaxConcurrency = new(max(keep(applied.MaxConcurrency, want.MaxConcurrency, live.MaxConcurrency), want.ProvisionedConcurrency))
			if size.ProvisionedConcurrency != nil {
				size.ProvisionedConcurrency = new(min(keep(applied.ProvisionedConcurrency, want.ProvisionedConcurrency, live.ProvisionedConcurrency), *size.MaxConcurrency))
			}
			variant.ServerlessConfig = size
		}
	}
	return &config
}

// keepsLiveWeights is false if the edit changes a weight, or adds or removes a variant that has traffic.
func (r *syncer) keepsLiveWeights() bool {
	removed := slices.ContainsFunc(r.live.ProductionVariants, func(v types.ProductionVariantSummary) bool {
		return liveWeight(v) > 0 && r.specVariant(*v.VariantName) == nil
	})
	return !removed && r.allTrafficIsLive(r.desired.capacities) && !weightsEdited(r.status.AppliedCapacities, r.desired.capacities) &&
		!r.resets(types.VariantPropertyTypeDesiredWeight)
}

// checkShares blocks a rollout that would give a new model more traffic than the spec does.
// The only way to proceed would be to revert weights that were changed outside mlplane, which may be someone's rollback.
func (r *syncer) checkShares(current *sdk.DescribeEndpointConfigOutput, next *sdk.CreateEndpointConfigInput) *lifecycle.Outcome {
	if !r.keepsLiveWeights() {
		return nil
	}
	live, allowed := liveShares(r.live.ProductionVariants), specShares(r.desired.capacities)
	for _, variant := range next.ProductionVariants {
		name := *variant.VariantName
		if old := findVariant(current.ProductionVariants, name); old != nil && !ptr.Equal(old.ModelName, variant.ModelName) && exceeds(live[name], allowed[name]) {
			return new(r.stalled(reasonDrifted, fmt.Sprintf(
				"the new model of variant %s is not rolled out: the weights were changed outside mlplane, so it would get %.3g%% of the traffic, and the spec gives it %.3g%%; %s",
				name, 100*live[name], 100*allowed[name], weightAdvice)))
		}
	}
	return nil
}

// keepsAllCounts reports whether the update has the same variants as the live fleet, with the same instance types and counts.
func (r *syncer) keepsAllCounts(current *sdk.DescribeEndpointConfigOutput, next *sdk.CreateEndpointConfigInput) bool {
	differs := func(variant types.ProductionVariant) bool {
		old, live := findVariant(current.ProductionVariants, *variant.VariantName), findLive(r.live.ProductionVariants, *variant.VariantName)
		return old == nil || live == nil || variant.ServerlessConfig != nil || old.InstanceType != variant.InstanceType ||
			max(aws.ToInt32(live.CurrentInstanceCount), 1) != aws.ToInt32(variant.InitialInstanceCount)
	}
	return len(current.ProductionVariants) == len(next.ProductionVariants) && !slices.ContainsFunc(next.ProductionVariants, differs) &&
		len(current.ShadowProductionVariants)+len(next.ShadowProductionVariants) == 0 && !r.resets(types.VariantPropertyTypeDesiredInstanceCount)
}
