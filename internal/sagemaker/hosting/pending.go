package hosting

import (
	"slices"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// A setting is a part of the spec that can change in place. The fleet is the instances that serve the endpoint.
// A setting in an edit that also needs a new fleet is deferred until that is live.
// One that is edited later is applied to the live fleet at once.
const weightsSetting = "weights"

func capacitySetting(variant string) string    { return "capacity/" + variant }
func autoscalingSetting(variant string) string { return "autoscaling/" + variant }

// settings returns a digest of each setting of the spec.
func (r *syncer) settings() []v1.KeyValuePair {
	digests, weights := map[string]string{}, map[string]int64{}
	for i, capacity := range r.desired.capacities {
		name := capacity.VariantName
		weights[name] = capacity.Weight
		digests[capacitySetting(name)] = sagemaker.Digest(capacity.InstanceCount, capacity.MaxConcurrency)
		digests[autoscalingSetting(name)] = sagemaker.Digest(r.spec.ProductionVariants[i].Autoscaling)
	}
	digests[weightsSetting] = sagemaker.Digest(weights)
	return sagemaker.PairsOf(digests)
}

// trackPendingRollout keeps status.pendingRollout up to date.
func (r *syncer) trackPendingRollout() {
	switch pending := r.status.PendingRollout; {
	case r.live == nil:
		r.status.PendingRollout = nil
	case r.fleetMatchesSpec():
		r.status.PendingRollout = nil
		for _, want := range r.desired.capacities {
			if applied := findCapacity(r.status.AppliedCapacities, want.VariantName); applied != nil {
				applied.ProvisionedConcurrency = want.ProvisionedConcurrency
			}
		}
	case pending == nil || pending.SpecDigest != r.desired.updateDigest:
		r.status.PendingRollout = &v1.PendingRollout{SpecDigest: r.desired.updateDigest, Deferred: r.settings()}
	default:
		current := sagemaker.MapOf(r.settings())
		pending.Deferred = slices.DeleteFunc(pending.Deferred, func(setting v1.KeyValuePair) bool { return current[setting.Name] != *setting.Value })
	}
}

func (r *syncer) isDeferred(setting string) bool {
	return r.status.PendingRollout != nil && sagemaker.MapOf(r.status.PendingRollout.Deferred)[setting] != ""
}
