package simulation

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"pgregory.net/rapid"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// history is a random sequence of actions on a deployment. It knows only what the user did and what the emulator holds.
type history struct {
	*fixture
	d *deployment
	// spec is the last spec that the user wrote.
	spec v1.HostingDeploymentSpec
	// editedCounts and editedWeights hold the edits that the controller may not have applied yet.
	editedCounts  map[string]bool
	editedWeights bool
	// bounds has every autoscaling bound that the user has written for a variant.
	bounds map[string][]int32
	// fleets is the number of CreateEndpoint and UpdateEndpoint calls (each starts a new set of instances) that the user's actions call for.
	fleets   int
	deleting bool
}

func (h *history) editSpec(change func(*v1.HostingDeploymentSpec)) {
	h.edit(h.d, func() { change(&h.d.Spec) })
	h.spec = *h.d.Spec.DeepCopy()
}

func (h *history) editFleet(change func(*v1.HostingDeploymentSpec)) {
	h.fleets++
	h.editSpec(change)
}

// actions take the index and name of the variant "stable" or "candidate", and a number from 1 to 4.
// Those "by hand" call AWS directly, which may reject them.
var actions = map[string]func(h *history, i int, variant string, n int64){
	"edit a model": func(h *history, i int, _ string, n int64) {
		h.editFleet(func(s *v1.HostingDeploymentSpec) { s.Models[i].Containers[0].Image = fmt.Sprint("model", i, ":", n) })
	},
	"break a model": func(h *history, i int, _ string, _ int64) {
		h.editFleet(func(s *v1.HostingDeploymentSpec) { s.Models[i].Containers[0].Image = brokenImage })
	},
	"edit an instance type": func(h *history, i int, _ string, n int64) {
		h.editFleet(func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[i].InstanceType = []string{"ml.m5.large", "ml.c5.large"}[n%2]
		})
	},
	"redeploy with a new token": func(h *history, _ int, _ string, n int64) {
		h.setToken(fmt.Sprint("token-", n))
		h.editFleet(func(s *v1.HostingDeploymentSpec) { s.Redeploy = fmt.Sprint(n) })
	},
	"add or remove a variant": func(h *history, _ int, _ string, n int64) {
		h.editedWeights, h.editedCounts["extra"] = true, true
		h.editFleet(func(s *v1.HostingDeploymentSpec) {
			extra := v1.ProductionVariant{VariantName: "extra", ModelName: s.Models[0].Name, InstanceType: "ml.m5.large", InitialInstanceCount: &n, InitialVariantWeight: &n}
			if len(s.ProductionVariants) == 2 {
				s.ProductionVariants = append(s.ProductionVariants, extra)
			} else {
				s.ProductionVariants = s.ProductionVariants[:2]
			}
		})
	},
	"edit a count": func(h *history, i int, variant string, n int64) {
		h.editedCounts[variant] = true
		// A new count is a reason to create a failed endpoint again.
		if all := h.aws.FutureResources().Endpoints; len(all) > 0 && all[0].EndpointStatus == types.EndpointStatusFailed {
			h.fleets++
		}
		h.editSpec(func(s *v1.HostingDeploymentSpec) { s.ProductionVariants[i].InitialInstanceCount = &n })
	},
	"edit a weight": func(h *history, i int, _ string, n int64) {
		h.editedWeights = true
		h.editSpec(func(s *v1.HostingDeploymentSpec) { s.ProductionVariants[i].InitialVariantWeight = new(n - int64(i)) })
	},
	"edit autoscaling": func(h *history, i int, variant string, n int64) {
		h.bounds[variant] = append(h.bounds[variant], int32(n), int32(4*n))
		h.editSpec(func(s *v1.HostingDeploymentSpec) {
			if s.ProductionVariants[i].Autoscaling = targetTracking(int32(n), int32(4*n), v1.MetricInvocationsPerInstance); n == 4 {
				s.ProductionVariants[i].Autoscaling = nil
			}
		})
	},
	"edit tags": func(h *history, _ int, _ string, n int64) {
		h.editSpec(func(s *v1.HostingDeploymentSpec) { s.Tags = tags(fmt.Sprint("key", n), "value") })
	},
	"autoscaler step": func(h *history, _ int, variant string, n int64) {
		h.aws.Autoscale(h.spec.EndpointName, variant, int32(3*n))
	},
	"change weights by hand": func(h *history, i int, _ string, n int64) {
		_, _ = h.externalClient().UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{
			EndpointName: &h.spec.EndpointName, DesiredWeightsAndCapacities: canaryWeights(float32(n)/2, float32(9*i)),
		})
	},
	"change a count by hand": func(h *history, _ int, variant string, n int64) {
		_, _ = h.externalClient().UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{
			EndpointName: &h.spec.EndpointName, DesiredWeightsAndCapacities: []types.DesiredWeightAndCapacity{{VariantName: &variant, DesiredInstanceCount: new(int32(20 + n))}},
		})
	},
	"add a policy by hand":    func(h *history, _ int, variant string, _ int64) { _ = h.putPolicyByHand(h.d, variant, "foreign") },
	"delete a target by hand": func(h *history, _ int, variant string, _ int64) { _ = h.deregisterByHand(h.d, variant) },
	"delete a resource by hand": func(h *history, i int, _ string, n int64) {
		switch all := h.aws.Resources(); {
		case n == 1 && len(all.Configs) > 0:
			_, _ = h.externalClient().DeleteEndpointConfig(ctx, &sdk.DeleteEndpointConfigInput{EndpointConfigName: all.Configs[i%len(all.Configs)].EndpointConfigName})
		case n == 2 && len(all.Models) > i:
			_, _ = h.externalClient().DeleteModel(ctx, &sdk.DeleteModelInput{ModelName: all.Models[i].ModelName})
		default:
			h.fleets++
			_, _ = h.externalClient().DeleteEndpoint(ctx, &sdk.DeleteEndpointInput{EndpointName: &h.spec.EndpointName})
		}
	},
}

type variantState struct {
	share float64
	count int32
	image string
}

func variantStates(endpoint *sdk.DescribeEndpointOutput) map[string]variantState {
	states, total := map[string]variantState{}, 0.0
	for _, v := range endpoint.ProductionVariants {
		total += float64(*v.CurrentWeight)
	}
	for _, v := range endpoint.ProductionVariants {
		states[*v.VariantName] = variantState{float64(*v.CurrentWeight) / total, aws.ToInt32(v.CurrentInstanceCount), *v.DeployedImages[0].SpecifiedImage}
	}
	return states
}

// checkWrite compares the states that AWS would settle in without one of the controller's writes, and with it.
func (h *history) checkWrite(before, after emulator.Resources) {
	if h.deleting || len(before.Endpoints) == 0 || len(after.Endpoints) == 0 {
		return
	}
	for _, target := range before.Targets {
		remains := slices.ContainsFunc(after.Targets, func(other *emulator.Target) bool { return *other.ResourceId == *target.ResourceId })
		if _, foreign := target.Policies["foreign"]; foreign && !remains {
			h.t.Errorf("a foreign policy on %s was deleted", *target.ResourceId)
		}
	}
	old, next := variantStates(before.Endpoints[0]), variantStates(after.Endpoints[0])
	wanted, total, allLive := map[string]v1.ProductionVariant{}, 0.0, true
	for _, variant := range h.spec.ProductionVariants {
		_, live := next[variant.VariantName]
		wanted[variant.VariantName], total, allLive = variant, total+float64(*variant.InitialVariantWeight), allLive && live
	}
	const rounding = 1e-4
	for name, now := range next {
		was, share := old[name], float64(aws.ToInt64(wanted[name].InitialVariantWeight))/total
		// If a variant with traffic is missing and another is set to 0, the rest must exceed their shares.
		unavoidable := !allLive && *wanted["candidate"].InitialVariantWeight == 0
		switch {
		case now.image != was.image && now.share > share+rounding:
			h.t.Errorf("the new model of %s gets the share %.3f, and the spec gives it %.3f", name, now.share, share)
		case now.share > max(was.share, share)+rounding && !unavoidable:
			h.t.Errorf("%s goes from the share %.3f to %.3f, and the spec gives it %.3f", name, was.share, now.share, share)
		case now.share > was.share+rounding && !h.editedWeights:
			h.t.Errorf("%s goes from the share %.3f to %.3f without an edit of the weights", name, was.share, now.share)
		}
		asked := h.editedCounts[name] && int64(now.count) == aws.ToInt64(wanted[name].InitialInstanceCount)
		if now.count != was.count && !asked && !slices.Contains(h.bounds[name], now.count) {
			h.t.Errorf("%s goes from %d to %d instances without an edit", name, was.count, now.count)
		}
	}
}

// checkReady requires that a Ready deployment serves its spec's models. Its edits then count as applied.
func (h *history) checkReady() {
	d := h.d.DeepCopy()
	if !h.refresh(d) || h.deleting || !condition.IsTrue(d.Status.Conditions, condition.Ready) || d.Status.ObservedGeneration != d.Generation {
		return
	}
	h.editedWeights, h.editedCounts = false, map[string]bool{}
	for _, endpoint := range h.aws.Resources().Endpoints {
		// Right after a deletion by hand, a stale read can still show the endpoint.
		if endpoint.EndpointStatus != types.EndpointStatusInService {
			continue
		}
		live := variantStates(endpoint)
		equal(h.fixture, len(live), len(d.Spec.ProductionVariants))
		for i, variant := range d.Spec.ProductionVariants {
			equal(h.fixture, live[variant.VariantName].image, d.Spec.Models[i%2].Containers[0].Image)
		}
	}
}

// expectStable checks a deployment long after the last action and fault.
func (h *history) expectStable() {
	equal(h.fixture, h.writesDuring(func() { h.run(3 * transitionTime) }), nil)
	h.refresh(h.d)
	ready := condition.Find(h.d.Status.Conditions, condition.Ready)
	if !slices.Contains([]string{"InService", "RolloutFailed", "EndpointFailed", "Drifted", "ForeignScalingPolicies", "LiveConfigDeleted"}, ready.Reason) {
		h.t.Fatalf("Ready is %+v", ready)
	}
	for _, variant := range h.spec.ProductionVariants {
		registered := slices.ContainsFunc(h.aws.Resources().Targets, func(target *emulator.Target) bool {
			_, tracks := target.Policies[v1.DefaultPolicyName]
			return *target.ResourceId == *resourceID(h.d, variant.VariantName) && tracks
		})
		if ready.Status == "True" && registered != (variant.Autoscaling != nil) {
			h.t.Fatalf("variant %s is autoscaled: %t", variant.VariantName, registered)
		}
	}
}

func TestRandomHistoriesKeepTrafficCapacityAndOwnershipRules(t *testing.T) {
	pause := rapid.SampledFrom([]time.Duration{0, 25 * time.Second, transitionTime + 25*time.Second, 2 * transitionTime, 3 * transitionTime})
	rapid.Check(t, func(t *rapid.T) {
		// withHost adds a Kubernetes cluster, in which setToken writes the Secret "hub".
		h := &history{fixture: newFixture(t).withHost(), editedCounts: map[string]bool{}, bounds: map[string][]int32{"stable": {2, 12}}, fleets: 1}
		h.setToken("token")
		h.d = h.deployment("canary")
		h.d.Spec.DeploymentConfig, h.d.Spec.Models[1].Containers[0].Environment = nil, tokenFrom("hub")
		h.d.Spec.ProductionVariants[0].Autoscaling = targetTracking(2, 12, v1.MetricInvocationsPerInstance)
		h.spec = *h.createAndWaitReady(h.d).Spec.DeepCopy()

		schedule, faultsOn := rapid.SliceOfN(rapid.SampledFrom(append(make([]fault, 30), faults...)), 60, 120).Draw(t, "faults"), true
		h.injectFaults(func(call int) fault {
			if !faultsOn || h.isOutOfBand || call > 1500 {
				return noFault
			}
			return schedule[call%len(schedule)]
		})
		h.aroundWrite, h.afterReconcile = h.checkWrite, h.checkReady
		for range rapid.IntRange(4, 14).Draw(t, "actions") {
			action, i, n := rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action"), rapid.IntRange(0, 1).Draw(t, "variant"), rapid.Int64Range(1, 4).Draw(t, "number")
			h.outOfBand(func() { actions[action](h, i, []string{"stable", "candidate"}[i], n) })
			h.run(pause.Draw(t, "pause"))
		}
		if rapid.Bool().Draw(t, "let it stabilize") {
			faultsOn = false
			h.run(12 * transitionTime)
			h.expectStable()
			faultsOn = true
		}
		h.deleting = true
		h.delete(h.d)
		h.run(3 * transitionTime)
		faultsOn = false
		h.run(4 * transitionTime)
		h.expectGone(h.d)
		equal(h.fixture, h.aws.Resources(), emulator.Resources{})
		if fleets := h.applied("CreateEndpoint") + h.applied("UpdateEndpoint"); fleets > h.fleets {
			t.Fatalf("%d fleets were started, and the actions call for %d", fleets, h.fleets)
		}
	})
}
