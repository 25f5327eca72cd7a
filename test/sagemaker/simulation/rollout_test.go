package simulation

import (
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

const scale = "UpdateEndpointWeightsAndCapacities"

func TestEachEditGivesTheSmallestRollout(t *testing.T) {
	// A fleet is the set of instances behind an endpoint. These calls replace it.
	newFleet := []string{"CreateEndpointConfig", "UpdateEndpoint", "DeleteEndpointConfig"}
	for name, c := range map[string]struct {
		example string
		edit    func(*v1.HostingDeploymentSpec)
		writes  []string
	}{
		"both weights": {"canary", func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[0].InitialVariantWeight, s.ProductionVariants[1].InitialVariantWeight = new(int64(0)), new(int64(5))
		}, []string{scale}},
		"both counts": {"canary", func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[0].InitialInstanceCount, s.ProductionVariants[1].InitialInstanceCount = new(int64(2)), new(int64(3))
		}, []string{scale, scale}},
		"concurrency": {"serverless", func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[0].ServerlessConfig.MaxConcurrency = new(int32(20))
		}, []string{scale}},
		"no more provisioned concurrency": {"serverless", func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[0].ServerlessConfig.ProvisionedConcurrency = nil
		}, newFleet},
		"instance type": {"basic", func(s *v1.HostingDeploymentSpec) { s.ProductionVariants[0].InstanceType = "ml.c5.large" }, newFleet},
		"redeploy":      {"basic", func(s *v1.HostingDeploymentSpec) { s.Redeploy = "today" }, newFleet},
		"one of two models": {"canary", func(s *v1.HostingDeploymentSpec) { s.Models[1].Containers[0].Image = newImage },
			slices.Concat([]string{"CreateModel"}, newFleet, []string{"DeleteModel"})},
		"an empty variable": {"basic", func(s *v1.HostingDeploymentSpec) {
			s.Models[0].Containers[0].Environment = []v1.KeyValuePair{{Name: "A"}}
		},
			slices.Concat([]string{"CreateModel"}, newFleet, []string{"DeleteModel"})},
		"a count with a new fleet": {"canary", func(s *v1.HostingDeploymentSpec) {
			s.Redeploy, s.ProductionVariants[0].InitialInstanceCount = "today", new(int64(2))
		}, newFleet},
		"a renamed model": {"basic", func(s *v1.HostingDeploymentSpec) { s.Models[0].Name, s.ProductionVariants[0].ModelName = "m", "m" }, nil},
		"order":           {"canary", func(s *v1.HostingDeploymentSpec) { slices.Reverse(s.Models); slices.Reverse(s.ProductionVariants) }, nil},
		"defaults spelled out": {"basic", func(s *v1.HostingDeploymentSpec) {
			s.Models[0].Containers[0].Mode, s.Models[0].EnableNetworkIsolation, s.ProductionVariants[0].InitialVariantWeight = "SingleModel", new(false), new(int64(1))
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment(c.example))
			w.edit(d, func() { c.edit(&d.Spec) })
			equal(w, w.writesDuring(func() { w.run(4 * transitionTime) }), c.writes)
			w.expect(d, "True", "InService")
			w.expectServes(d)
			// The numbers count models, endpoint configs and endpoints.
			w.expectResources(len(d.Spec.Models), 1, 1)
		})
	}
}

func TestTagsChangeInPlace(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("basic")
	d.Spec.Tags = tags("team", "a", "tmp", "x")
	w.createAndWaitReady(d)
	_, err := w.externalClient().AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &d.Status.EndpointARN, Tags: []types.Tag{{Key: new("finance"), Value: new("7")}}})
	w.check(err)

	w.edit(d, func() { d.Spec.Tags = tags("team", "b") })
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), slices.Repeat([]string{"DeleteTags", "AddTags"}, 3))
	owner := "default/churn/" + string(d.UID)
	equal(w, w.aws.Tags(d.Status.EndpointARN), map[string]string{"team": "b", "finance": "7", v1.OwnerTag: owner})
	// The inventory lists the deployment's models and endpoint configs.
	for _, entry := range d.Status.Inventory {
		equal(w, w.aws.Tags(entry.ARN), map[string]string{"team": "b", v1.OwnerTag: owner})
	}
}

func TestDeniedUpdateIsShownAndRecoversWithoutIntervention(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	w.fail("UpdateEndpoint", emulator.Denial)
	for _, image := range []string{"registry.example/model:1", newImage} {
		w.setImage(d, image)
		w.run(10 * time.Minute)
	}
	w.expect(d, "False", "AccessDenied", "UpdateEndpoint", emulator.Denial.Message)
	equal(w, d.Status.EndpointStatus, "InService")
	equal(w, w.eventCount("Warning AccessDenied"), 1)
	w.expectResources(2, 2, 1)

	w.aws.Intercept(nil)
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	equal(w, d.Status.Additional, "")
	w.expectResources(1, 1, 1)
}

func TestRollbackIsReportedAndNotRepeated(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	good := d.Spec.Models[0].Containers[0].Image
	w.setImage(d, brokenImage)
	w.afterReconcile = func() { w.refresh(d); equal(w, condition.IsTrue(d.Status.Conditions, condition.Ready), false) }
	w.run(10 * time.Minute)
	w.restart()
	w.edit(d, func() { d.Spec.Tags = tags("unrelated", "edit") })
	w.run(10 * time.Minute)
	w.fail("", emulator.Throttling)
	w.run(2 * time.Minute)
	w.aws.Intercept(nil)
	w.expect(d, "False", "RolloutFailed", "ping health check", "spec.redeploy")
	// status.additional holds SageMaker's failure reason, or the last call's error.
	harness.Contains(t, d.Status.Additional, "ping health check")
	equal(w, d.Status.EndpointStatus, "InService")
	equal(w, w.applied("UpdateEndpoint"), 1)

	w.edit(d, func() { d.Spec.Redeploy = "again" })
	w.run(10 * time.Minute)
	w.expect(d, "False", "RolloutFailed")
	equal(w, w.applied("UpdateEndpoint"), 2)

	w.afterReconcile = nil
	w.edit(d, func() { d.Spec.Redeploy, d.Spec.Models[0].Containers[0].Image = "", good })
	w.run(time.Second)
	w.expect(d, "True", "InService")
	equal(w, w.applied("UpdateEndpoint"), 2)
	w.expectResources(1, 1, 1)
}

func TestRollbackAfterAnInternalErrorIsRetried(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	w.setImage(d, newImage)
	w.run(transitionTime / 2)
	w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusInService, "Request to service failed. If failure persists after retry, contact customer support.")
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	equal(w, w.applied("UpdateEndpoint"), 2)
}

func TestFailedScalingIsReportedAndNotRepeated(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(emulator.MaxInstances + 1)) })
	equal(w, w.writesDuring(func() { w.run(10 * time.Minute) }), []string{scale})
	w.expect(d, "False", "RolloutFailed", "InsufficientInstanceCapacity")

	w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(3)) })
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectServes(d)
}

func TestCorrectedSpecIsPickedUpAtOnce(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	d := w.deployment("basic")
	d.Spec.ProductionVariants[0].InstanceType, d.Spec.Models[0].Containers[0].Image = "ml.z0.large", newImage
	w.create(d)
	w.run(10 * time.Minute)
	w.expect(d, "False", "RequestRefused", "ml.z0.large")
	equal(w, d.Status.EndpointStatus, "ReconcilingEndpoint")

	w.edit(d, func() { d.Spec = w.deployment("basic").Spec })
	w.run(time.Second)
	w.expect(d, "False", "Creating")
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectResources(1, 1, 1)
}

func TestFailedEndpointRecoversAfterACorrection(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("basic")
	d.Spec.Models[0].Containers[0].Image = brokenImage
	w.create(d)
	w.run(10 * time.Minute)
	w.expect(d, "False", "EndpointFailed", "ping health check")
	equal(w, w.applied("CreateEndpoint"), 1)

	w.setImage(d, newImage)
	equal(w, w.writesDuring(func() { w.run(4 * transitionTime) }),
		[]string{"DeleteEndpoint", "CreateModel", "CreateEndpointConfig", "CreateEndpoint", "DeleteEndpointConfig", "DeleteModel"})
	w.expect(d, "True", "InService")
}

func TestOnlyTheLastEditDuringAnUpdateIsRolledOut(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	for _, version := range []string{"2", "3", "4", "5"} {
		w.setImage(d, "registry.example/model:"+version)
		w.run(transitionTime / 6)
		w.expect(d, "False", "Updating")
	}
	w.run(3 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectServes(d)
	equal(w, []int{w.applied("UpdateEndpoint"), w.applied("CreateModel")}, []int{2, 3})
	w.expectResources(1, 1, 1)
}

func TestOutsideScalingIsKept(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("basic")
	d.Spec.RetainAllVariantProperties = new(true)
	w.createAndWaitReady(d)
	_, err := w.externalClient().UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{
		EndpointName:                &d.Status.EndpointName,
		DesiredWeightsAndCapacities: []types.DesiredWeightAndCapacity{{VariantName: new("main"), DesiredInstanceCount: new(int32(6)), DesiredWeight: new(float32(0.5))}},
	})
	w.check(err)
	equal(w, w.writesDuring(func() { w.run(10 * time.Minute) }), nil)

	w.setImage(d, newImage)
	w.run(3 * transitionTime)
	w.expect(d, "True", "InService")
	live := d.Status.ProductionVariants[0]
	equal(w, []any{*live.CurrentInstanceCount, *live.CurrentWeight, live.ExactCurrentWeight}, []any{int64(6), int64(1), "0.5"})
}

func TestRedeployRepairsAnUnhealthyEndpoint(t *testing.T) {
	for _, status := range []types.EndpointStatus{types.EndpointStatusOutOfService, types.EndpointStatusUpdateRollbackFailed, types.EndpointStatusFailed} {
		t.Run(string(status), func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("basic"))
			w.aws.SetStatus(d.Status.EndpointName, status, "the instances are unhealthy")
			equal(w, w.writesDuring(func() { w.run(3 * transitionTime) }), nil)
			w.refresh(d)
			equal(w, []any{d.Status.Additional, condition.IsTrue(d.Status.Conditions, condition.Stalled)}, []any{"the instances are unhealthy", true})

			w.edit(d, func() { d.Spec.Redeploy = "now" })
			w.run(4 * transitionTime)
			w.expect(d, "True", "InService")
			w.expectResources(1, 1, 1)
		})
	}
}

func TestDeletedResourcesAreCreatedAgain(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	d := w.createAndWaitReady(w.deployment("basic"))
	_, err := w.externalClient().DeleteEndpoint(ctx, &sdk.DeleteEndpointInput{EndpointName: &d.Status.EndpointName})
	w.check(err)
	w.clock.SetTime(w.clock.Now().Add(transitionTime))
	_, err = w.externalClient().DeleteModel(ctx, &sdk.DeleteModelInput{ModelName: d.Status.ModelNames[0].Value})
	w.check(err)
	w.run(3 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectResources(1, 1, 1)
}

func TestInvalidCharactersInNamesAreReplaced(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("basic")
	d.Name, d.Spec.Region = "churn.v2.with.a.name.that.is.too.long.to.fit.into.sagemaker", "cn-north-1"
	d.Spec.Models[0].Name, d.Spec.ProductionVariants[0].ModelName = "_модель 1", "_модель 1"
	w.createAndWaitReady(d)
	equal(w, d.Status.EndpointURL,
		"https://runtime.sagemaker.cn-north-1.amazonaws.com.cn/endpoints/churn-v2-with-a-name-that-is-t-00000000000040008000000000000001/invocations")
}

func TestStaleReadsUndoNothing(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	d := w.createAndWaitReady(w.deployment("basic"))
	w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(2)) })
	w.run(2 * transitionTime)
	lagBy := func(lag time.Duration) {
		w.aws.Intercept(func(emulator.Call) emulator.Fault { return emulator.Fault{Lag: lag} })
		equal(w, withoutTagging(w.writesDuring(func() { w.run(time.Minute) })), nil)
	}
	lagBy(5 * transitionTime / 2)
	w.expect(d, "True", "InService")
	lagBy(time.Hour)
	lagBy(0)
	w.expect(d, "True", "InService")
	w.expectServes(d)
}
