package hosting

import (
	"cmp"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/autoscaling"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// simulatedEndpoint is the endpoint as the writes of a dry run would leave it.
type simulatedEndpoint struct {
	// deployment is the copy that the dry run's reconciles work on.
	deployment *v1.HostingDeployment
	clock      clock.PassiveClock
	// endpoint is nil if there is none.
	endpoint *sdk.DescribeEndpointOutput
	// configs has those that the dry run creates, and those that describeConfig has read from SageMaker.
	configs        map[string]*sdk.DescribeEndpointConfigOutput
	describeConfig func(name string) (*sdk.DescribeEndpointConfigOutput, error)
}

func (s *simulatedEndpoint) config(name string) (config *sdk.DescribeEndpointConfigOutput, err error) {
	if s.configs[name] == nil {
		s.configs[name], err = s.describeConfig(name)
	}
	return s.configs[name], err
}

// deploy puts the endpoint in service on a config.
func (s *simulatedEndpoint) deploy(name string, retainCounts bool) error {
	config, err := s.config(name)
	if err != nil {
		return err
	}
	e := s.endpoint
	summarize := func(variants []types.ProductionVariant) (summaries []types.ProductionVariantSummary) {
		for _, variant := range variants {
			summary := types.ProductionVariantSummary{
				VariantName: variant.VariantName, CurrentWeight: variant.InitialVariantWeight,
				CurrentInstanceCount: variant.InitialInstanceCount, CurrentServerlessConfig: variant.ServerlessConfig,
			}
			if live := findLive(e.ProductionVariants, *variant.VariantName); live != nil && retainCounts {
				summary.CurrentInstanceCount = live.CurrentInstanceCount
			}
			summaries = append(summaries, summary)
		}
		return summaries
	}
	e.ProductionVariants, e.ShadowProductionVariants = summarize(config.ProductionVariants), summarize(config.ShadowProductionVariants)
	e.EndpointStatus, e.EndpointConfigName = types.EndpointStatusInService, &name
	e.PendingDeploymentSummary, e.FailureReason, e.DataCaptureConfig = nil, nil, nil
	return nil
}

// variant returns a copy of a live variant that is safe to change, because the slice may be shared with an earlier read.
func (s *simulatedEndpoint) variant(name string) *types.ProductionVariantSummary {
	s.endpoint.ProductionVariants = slices.Clone(s.endpoint.ProductionVariants)
	variant := findLive(s.endpoint.ProductionVariants, name)
	if variant.CurrentServerlessConfig != nil {
		variant.CurrentServerlessConfig = new(*variant.CurrentServerlessConfig)
	}
	return variant
}

func (s *simulatedEndpoint) resize(changes []types.DesiredWeightAndCapacity) {
	for _, change := range changes {
		variant := s.variant(*change.VariantName)
		variant.CurrentWeight = cmp.Or(change.DesiredWeight, variant.CurrentWeight)
		variant.CurrentInstanceCount = cmp.Or(change.DesiredInstanceCount, variant.CurrentInstanceCount)
		if size := change.ServerlessUpdateConfig; size != nil {
			variant.CurrentServerlessConfig.MaxConcurrency = size.MaxConcurrency
		}
	}
}

func (s *simulatedEndpoint) moveIntoBounds(target *applicationautoscaling.RegisterScalableTargetInput) {
	variant := s.variant(path.Base(*target.ResourceId))
	capacity := max(autoscaling.CapacityOf(*variant), aws.ToInt32(target.MinCapacity))
	if target.MaxCapacity != nil {
		capacity = min(capacity, *target.MaxCapacity)
	}
	if variant.CurrentServerlessConfig != nil {
		variant.CurrentServerlessConfig.ProvisionedConcurrency = &capacity
	} else {
		variant.CurrentInstanceCount = &capacity
	}
}

// endTransition completes the change that the real endpoint has in progress.
// status.scaling records changes of weights and counts in place, and status.rollout a change of config.
func (s *simulatedEndpoint) endTransition() error {
	e, r := s.endpoint, newSyncer(nil, s.deployment)
	r.live = e
	switch scaling := slices.IndexFunc(r.status.Scaling, inProgress); {
	case e.EndpointStatus == types.EndpointStatusDeleting:
		s.endpoint = nil
		return nil
	case e.EndpointStatus == types.EndpointStatusCreating:
		return s.deploy(r.liveConfig(), false)
	case e.EndpointStatus != types.EndpointStatusUpdating:
	case scaling >= 0:
		for _, step := range r.stepsTo(r.status.Scaling[scaling].Capacities) {
			s.resize(step.changes)
		}
	case e.PendingDeploymentSummary != nil:
		return s.deploy(aws.ToString(e.PendingDeploymentSummary.EndpointConfigName), false)
	case r.rolloutIs(v1.RolloutUpdate) && inProgress(*r.status.Rollout):
		return s.deploy(r.status.Rollout.EndpointConfigName, false)
	}
	e.EndpointStatus, e.PendingDeploymentSummary = types.EndpointStatusInService, nil
	return nil
}

// instances counts an endpoint's instances by type. Only its config has the types.
func (s *simulatedEndpoint) instances(e *sdk.DescribeEndpointOutput) (map[string]int32, error) {
	counts := map[string]int32{}
	if e == nil || e.EndpointConfigName == nil || e.EndpointStatus == types.EndpointStatusFailed {
		return counts, nil
	}
	config, err := s.config(*e.EndpointConfigName)
	for _, live := range slices.Concat(e.ProductionVariants, e.ShadowProductionVariants) {
		instanceType := "unknown"
		if config != nil {
			if variant := findVariant(slices.Concat(config.ProductionVariants, config.ShadowProductionVariants), *live.VariantName); variant != nil {
				instanceType = string(variant.InstanceType)
			}
		}
		counts[instanceType] += aws.ToInt32(live.CurrentInstanceCount)
	}
	return counts, sagemaker.IgnoreNotFound(err)
}
