package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// liveVariants returns each variant of the endpoint in AWS as "instance count:weight".
func (w *fixture) liveVariants() (variants []string) {
	for _, variant := range w.aws.Resources().Endpoints[0].ProductionVariants {
		variants = append(variants, fmt.Sprint(aws.ToInt32(variant.CurrentInstanceCount), ":", *variant.CurrentWeight))
	}
	return variants
}

func (w *fixture) changeOutOfBand(d *deployment, changes ...types.DesiredWeightAndCapacity) {
	w.t.Helper()
	_, err := w.externalClient().UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{EndpointName: &d.Status.EndpointName, DesiredWeightsAndCapacities: changes})
	w.check(err)
	w.run(2 * transitionTime)
}

func canaryWeights(stable, candidate float32) []types.DesiredWeightAndCapacity {
	return []types.DesiredWeightAndCapacity{{VariantName: new("stable"), DesiredWeight: &stable}, {VariantName: new("candidate"), DesiredWeight: &candidate}}
}

func setWeights(d *deployment, weights ...int64) {
	for i := range weights {
		d.Spec.ProductionVariants[i].InitialVariantWeight = &weights[i]
	}
}

func TestNewModelWithWeightZeroGetsNoTraffic(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("canary")
	d.Spec.RetainAllVariantProperties = new(true)
	setWeights(d, 1, 9)
	w.createAndWaitReady(d)
	w.edit(d, func() { d.Spec.Models[1].Containers[0].Image = newImage; setWeights(d, 1, 0) })
	w.afterReconcile = func() {
		if candidate := w.aws.FutureResources().Endpoints[0].ProductionVariants[1]; *candidate.DeployedImages[0].SpecifiedImage == newImage {
			equal(w, *candidate.CurrentWeight, 0)
		}
	}
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectServes(d)
}

func TestChangedWeightsAreReportedAndAnEditSendsThemAll(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("canary"))
	w.changeOutOfBand(d, canaryWeights(1, 9)...)
	w.expect(d, "False", "Drifted", "stable is 1 in AWS and 9 in the spec")
	drift := []v1.Drift{{VariantName: "stable", Property: "Weight", Spec: "9", Live: "1"}, {VariantName: "candidate", Property: "Weight", Spec: "1", Live: "9"}}
	plan := w.expectPlanMatchesWrites(d)
	equal(w, []any{d.Status.Drift, plan.Drift, len(plan.Calls)}, []any{drift, drift, 0})

	w.edit(d, func() { setWeights(d, 9, 2) })
	equal(w, w.expectPlanMatchesWrites(d).Drift, nil)
	w.expect(d, "True", "InService")
	equal(w, w.liveVariants(), []string{"4:9", "1:2"})
}

func TestRolloutKeepsARollbackThatWasMadeInTheConsole(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("canary"))
	w.changeOutOfBand(d, canaryWeights(1, 0)...)
	w.edit(d, func() { d.Spec.Models[1].Containers[0].Image = newImage })
	w.run(2 * transitionTime)
	equal(w, []any{w.liveVariants(), w.applied("UpdateEndpoint")}, []any{[]string{"4:1", "1:0"}, 1})

	// The stable variant has 100% of the traffic, and the spec gives its new model 90%.
	w.edit(d, func() { d.Spec.Models[0].Containers[0].Image = newImage })
	equal(w, w.writesDuring(func() { w.run(2 * transitionTime) }), nil)
	w.expect(d, "False", "Drifted", "variant stable is not rolled out", "100%", "90%")

	w.edit(d, func() { setWeights(d, 1, 0) })
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectServes(d)
}

func TestRolloutKeepsLiveCounts(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*v1.HostingDeploymentSpec)
		want []string
	}{
		"model":         {func(s *v1.HostingDeploymentSpec) { s.Models[0].Containers[0].Image = newImage }, []string{"20:9", "1:1"}},
		"instance type": {func(s *v1.HostingDeploymentSpec) { s.ProductionVariants[0].InstanceType = "ml.c5.large" }, []string{"20:9", "1:1"}},
		"another variant's count": {func(s *v1.HostingDeploymentSpec) {
			s.Redeploy, s.ProductionVariants[1].InitialInstanceCount = "now", new(int64(3))
		}, []string{"20:9", "3:1"}},
		"its own count": {func(s *v1.HostingDeploymentSpec) {
			s.Redeploy, s.ProductionVariants[0].InitialInstanceCount = "now", new(int64(6))
		}, []string{"6:9", "1:1"}},
		"an explicit reset": {func(s *v1.HostingDeploymentSpec) { s.Redeploy, s.RetainAllVariantProperties = "now", new(false) }, []string{"4:9", "1:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("canary"))
			w.changeOutOfBand(d, types.DesiredWeightAndCapacity{VariantName: new("stable"), DesiredInstanceCount: new(int32(20))})
			w.expect(d, "True", "InService")
			equal(w, d.Status.Drift, []v1.Drift{{VariantName: "stable", Property: "InstanceCount", Spec: "4", Live: "20"}})
			w.edit(d, func() { c.edit(&d.Spec) })
			w.expectPlanMatchesWrites(d)
			w.expect(d, "True", "InService")
			equal(w, []any{w.liveVariants(), w.applied("UpdateEndpoint"), w.applied(scale)}, []any{c.want, 1, 1})
		})
	}
}

// An emergency edit changes only weights or instance counts.
func TestEmergencyEditDoesNotWaitForABlockedRollout(t *testing.T) {
	for reason, block := range map[string]func(*fixture, *v1.ContainerDefinition){
		"RolloutFailed":    func(_ *fixture, c *v1.ContainerDefinition) { c.Image = brokenImage },
		"WaitingForSecret": func(_ *fixture, c *v1.ContainerDefinition) { c.Environment = tokenFrom("absent") },
		"QuotaExceeded": func(w *fixture, c *v1.ContainerDefinition) {
			c.Image = newImage
			w.aws.Intercept(func(call emulator.Call) (fault emulator.Fault) {
				if call.Action == "UpdateEndpoint" {
					fault.Error = emulator.OverQuota
				}
				return fault
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newFixture(t).withHost()
			d := w.createAndWaitReady(w.deployment("canary"))
			// These weights are meant for the new model, so the old one must not get them.
			w.edit(d, func() { block(w, &d.Spec.Models[1].Containers[0]); setWeights(d, 1, 9) })
			w.run(3 * transitionTime)
			w.expect(d, "False", reason)
			equal(w, w.liveVariants(), []string{"4:9", "1:1"})

			w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(8)); setWeights(d, 1, 0) })
			updates := w.applied("UpdateEndpoint")
			w.run(0)
			// scale is the action UpdateEndpointWeightsAndCapacities.
			equal(w, w.applied(scale), 1)
			w.run(4 * transitionTime)
			equal(w, []any{w.liveVariants(), w.applied(scale), w.applied("UpdateEndpoint")}, []any{[]string{"8:1", "1:0"}, 2, updates})
			w.expect(d, "False", reason)
		})
	}
}

func TestCapacityArrivesBeforeTrafficAndLeavesAfterIt(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("canary"))
	w.edit(d, func() {
		d.Spec.ProductionVariants[0].InitialInstanceCount, d.Spec.ProductionVariants[1].InitialInstanceCount = new(int64(1)), new(int64(emulator.MaxInstances+1))
		setWeights(d, 1, 9)
	})
	equal(w, w.writesDuring(func() { w.run(5 * transitionTime) }), []string{scale})
	w.expect(d, "False", "RolloutFailed", "InsufficientInstanceCapacity")
	equal(w, w.liveVariants(), []string{"4:9", "1:1"})

	// A later edit of the weights neither waits for the failed step nor repeats it.
	w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(4)); setWeights(d, 1, 0) })
	equal(w, w.writesDuring(func() { w.run(5 * transitionTime) }), []string{scale})
	equal(w, w.liveVariants(), []string{"4:1", "1:0"})
}

func TestDataCaptureIsOnByDefault(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("shadow")
	d.Spec.DataCaptureConfig.EnableCapture = nil
	w.createAndWaitReady(d)
	for _, c := range []struct {
		enable   *bool
		rollouts int
	}{{new(true), 0}, {new(false), 1}, {nil, 2}} {
		w.edit(d, func() { d.Spec.DataCaptureConfig.EnableCapture = c.enable })
		w.run(2 * transitionTime)
		w.expect(d, "True", "InService")
		equal(w, []any{*w.aws.Resources().Endpoints[0].DataCaptureConfig.EnableCapture, w.applied("UpdateEndpoint")}, []any{c.enable == nil || *c.enable, c.rollouts})
	}
}

func TestProvisionedConcurrencyChangesByRollout(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("serverless"))
	w.edit(d, func() { d.Spec.ProductionVariants[0].ServerlessConfig.ProvisionedConcurrency = new(int32(3)) })
	equal(w, w.writesDuring(func() { w.run(4 * transitionTime) }), []string{"CreateEndpointConfig", "UpdateEndpoint", "DeleteEndpointConfig"})
	w.expect(d, "True", "InService")
	equal(w, *d.Status.ProductionVariants[0].CurrentServerlessConfig.ProvisionedConcurrency, 3)
}

func TestPlanGivesTheChangeInInstances(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("canary")
	w.create(d)
	equal(w, w.expectPlanMatchesWrites(d).Instances, []v1.InstanceChange{{InstanceType: "ml.m5.large", After: 5}})
	w.changeOutOfBand(d, types.DesiredWeightAndCapacity{VariantName: new("stable"), DesiredInstanceCount: new(int32(20))})
	w.edit(d, func() { d.Spec.ProductionVariants[0].InstanceType = "ml.c5.large" })
	equal(w, w.expectPlanMatchesWrites(d).Instances, []v1.InstanceChange{{InstanceType: "ml.c5.large", After: 20}, {InstanceType: "ml.m5.large", Before: 21, After: 1}})
	w.run(time.Minute)
	equal(w, w.expectPlanMatchesWrites(d).Instances, nil)
}
