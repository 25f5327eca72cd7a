package hosting

import (
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// shares maps each variant's name to its fraction of the traffic.
type shares map[string]float64

func normalized(weights shares) shares {
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	for name, weight := range weights {
		if weight > 0 {
			weights[name] = weight / total
		}
	}
	return weights
}

func specShares(capacities []v1.VariantCapacity) shares {
	weights := shares{}
	for _, capacity := range capacities {
		weights[capacity.VariantName] = float64(capacity.Weight)
	}
	return normalized(weights)
}

func liveShares(variants []types.ProductionVariantSummary) shares {
	weights := shares{}
	for _, variant := range variants {
		weights[*variant.VariantName] = float64(liveWeight(variant))
	}
	return normalized(weights)
}

// exceeds allows for the rounding of weights to 32 bits.
func exceeds(share, limit float64) bool { return share > limit*(1+1e-5) }

func liveWeight(variant types.ProductionVariantSummary) float32 {
	return ptr.Deref(variant.CurrentWeight, 1)
}

func formatWeight(weight float32) string { return strconv.FormatFloat(float64(weight), 'f', -1, 32) }

// weightsEdited treats a variant that is absent from one list as having the weight 0.
func weightsEdited(applied, wanted []v1.VariantCapacity) bool {
	weight := func(capacities []v1.VariantCapacity, name string) int64 {
		return ptr.Deref(findCapacity(capacities, name), v1.VariantCapacity{}).Weight
	}
	return slices.ContainsFunc(slices.Concat(applied, wanted), func(c v1.VariantCapacity) bool {
		return weight(applied, c.VariantName) != weight(wanted, c.VariantName)
	})
}

// allTrafficIsLive reports whether every variant with a weight above 0 exists in the live endpoint.
func (r *syncer) allTrafficIsLive(capacities []v1.VariantCapacity) bool {
	return !slices.ContainsFunc(capacities, func(c v1.VariantCapacity) bool {
		return c.Weight > 0 && findLive(r.live.ProductionVariants, c.VariantName) == nil
	})
}

// liveWeightsFor returns a weight for every live variant, or nil if none of them would get traffic.
//
// After a failed rollout, some wanted variants may not exist. Their share then stays with the variants that would
// have lost it, in proportion, so that none gains traffic that the spec does not give it. A weight of 0 is always kept.
func liveWeightsFor(wanted []v1.VariantCapacity, live []types.ProductionVariantSummary) []types.DesiredWeightAndCapacity {
	var total, unserved, surplus float64
	for _, want := range wanted {
		total += float64(want.Weight)
		if findLive(live, want.VariantName) == nil {
			unserved += float64(want.Weight)
		}
	}
	before, after, loses := liveShares(live), specShares(wanted), shares{}
	for _, variant := range live {
		name := *variant.VariantName
		if want := findCapacity(wanted, name); want == nil || want.Weight > 0 {
			loses[name] = max(0, before[name]-after[name]) * total
			surplus += loses[name]
		}
	}
	var changes []types.DesiredWeightAndCapacity
	serves := false
	for _, variant := range live {
		weight := float64(ptr.Deref(findCapacity(wanted, *variant.VariantName), v1.VariantCapacity{}).Weight)
		if surplus > 0 {
			weight += loses[*variant.VariantName] * min(1, unserved/surplus)
		}
		serves = serves || weight > 0
		changes = append(changes, types.DesiredWeightAndCapacity{VariantName: variant.VariantName, DesiredWeight: new(float32(weight))})
	}
	if !serves {
		return nil
	}
	return changes
}
