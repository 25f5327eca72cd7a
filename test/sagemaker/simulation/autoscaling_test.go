package simulation

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

const instanceCount = types.ScalableDimensionSageMakerVariantDesiredInstanceCount

func targetTracking(least, most int32, metric string) *v1.VariantAutoscaling {
	return &v1.VariantAutoscaling{MinCapacity: &least, MaxCapacity: &most, TargetTracking: &v1.TargetTracking{PredefinedMetric: metric, TargetValue: new(resource.MustParse("0.7"))}}
}

func resourceID(d *deployment, variant string) *string {
	return new("endpoint/" + d.Status.EndpointName + "/variant/" + variant)
}

// expectTargets compares each scalable target's bounds and policy names.
func (w *fixture) expectTargets(want ...string) {
	w.t.Helper()
	var got []string
	for _, target := range w.aws.Resources().Targets {
		got = append(got, fmt.Sprint(*target.MinCapacity, "-", *target.MaxCapacity, " ", slices.Sorted(maps.Keys(target.Policies))))
	}
	equal(w, got, want)
}

func (w *fixture) putPolicyByHand(d *deployment, variant, name string) error {
	_, err := w.externalSession().Autoscaling.PutScalingPolicy(ctx, &scaling.PutScalingPolicyInput{
		ServiceNamespace: "sagemaker", ResourceId: resourceID(d, variant), ScalableDimension: instanceCount, PolicyName: &name,
		PolicyType: types.PolicyTypeStepScaling, StepScalingPolicyConfiguration: &types.StepScalingPolicyConfiguration{},
	})
	return err
}

func (w *fixture) registerByHand(d *deployment, least, most int32) {
	_, err := w.externalSession().Autoscaling.RegisterScalableTarget(ctx, &scaling.RegisterScalableTargetInput{
		ServiceNamespace: "sagemaker", ResourceId: resourceID(d, "main"), ScalableDimension: instanceCount, MinCapacity: &least, MaxCapacity: &most,
	})
	w.check(err)
}

func (w *fixture) deregisterByHand(d *deployment, variant string) error {
	_, err := w.externalSession().Autoscaling.DeregisterScalableTarget(ctx, &scaling.DeregisterScalableTargetInput{
		ServiceNamespace: "sagemaker", ResourceId: resourceID(d, variant), ScalableDimension: instanceCount,
	})
	return err
}

func TestAutoscalingChangesInPlaceAsPlanned(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("autoscaled")
	w.create(d)
	w.expectPlanMatchesWrites(d)
	w.expectTargets("2-10 [mlplane-target-tracking]")
	for _, c := range []struct {
		edit   func(*v1.VariantAutoscaling)
		writes []string
	}{
		{func(a *v1.VariantAutoscaling) { a.TargetTracking.TargetValue = new(resource.MustParse("0.7")) }, []string{"PutScalingPolicy"}},
		{func(a *v1.VariantAutoscaling) { a.PolicyName = "renamed" }, []string{"DeleteScalingPolicy", "PutScalingPolicy"}},
		{func(a *v1.VariantAutoscaling) { a.MinCapacity = new(int32(5)) }, []string{"RegisterScalableTarget", "PutScalingPolicy"}},
	} {
		w.edit(d, func() { c.edit(d.Spec.ProductionVariants[0].Autoscaling) })
		equal(w, w.writesDuring(func() { w.expectPlanMatchesWrites(d) }), c.writes)
	}
	// Each variant in AWS is given as "instance count:weight".
	equal(w, w.liveVariants(), []string{"5:1"})
	equal(w, *w.aws.Resources().Targets[0].Policies["renamed"].TargetTrackingScalingPolicyConfiguration.TargetValue, 0.7)

	for _, key := range []string{"old", "new"} {
		w.edit(d, func() { d.Spec.Tags = tags(key, "x") })
		w.run(transitionTime)
	}
	equal(w, w.aws.Resources().Targets[0].Tags, w.aws.Tags(d.Status.EndpointARN))

	w.edit(d, func() { d.Spec.ProductionVariants[0].Autoscaling = nil })
	w.expectPlanMatchesWrites(d)
	w.expectTargets()
	equal(w, []any{w.liveVariants(), len(d.Status.Autoscaling)}, []any{[]string{"5:1"}, 0})
}

func TestAutoscalingIsDeregisteredOnlyAroundRolloutsThatNeedIt(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("autoscaled"))
	w.aws.Autoscale(d.Status.EndpointName, "main", 8)
	w.run(2 * transitionTime)
	w.setImage(d, newImage)
	w.expectPlanMatchesWrites(d)
	equal(w, w.applied("DeregisterScalableTarget"), 0)

	w.edit(d, func() { d.Spec.ProductionVariants[0].InstanceType = "ml.c5.large" })
	equal(w, w.writesDuring(func() { w.expectPlanMatchesWrites(d) }),
		[]string{"CreateEndpointConfig", "DeregisterScalableTarget", "UpdateEndpoint", "RegisterScalableTarget", "PutScalingPolicy", "DeleteEndpointConfig"})
	w.expectTargets("2-10 [mlplane-target-tracking]")
	equal(w, w.liveVariants(), []string{"8:1"})
}

func TestAutoscalingIsRestoredAfterAFailedRollout(t *testing.T) {
	for name, edit := range map[string]func(*v1.ProductionVariant){
		// These bounds are meant for the new instance type, so the old instances must not get them.
		"new type and bounds": func(v *v1.ProductionVariant) {
			v.InstanceType, v.Autoscaling = "ml.g5.xlarge", targetTracking(1, 2, v1.MetricInvocationsPerInstance)
		},
		"variant replaced": func(v *v1.ProductionVariant) { v.VariantName, v.Autoscaling = "other", nil },
	} {
		for how, fail := range map[string]func(*fixture){
			"rolled back": func(w *fixture) { w.aws.FailDeployments(1, "no capacity") },
			"rejected":    func(w *fixture) { w.fail("UpdateEndpoint", emulator.OverQuota) },
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newFixture(t)
				d := w.createAndWaitReady(w.deployment("autoscaled"))
				fail(w)
				w.edit(d, func() { edit(&d.Spec.ProductionVariants[0]) })
				w.run(3 * transitionTime)
				w.expect(d, "False", "RolloutFailed")
				w.expectTargets("2-10 [mlplane-target-tracking]")
				equal(w, w.applied("DeregisterScalableTarget"), 1)
			})
		}
	}
}

// Foreign policies and schedules are those that mlplane did not create.
func TestForeignPoliciesAndSchedulesAreNamedAndKept(t *testing.T) {
	for name, edit := range map[string]func(*v1.ProductionVariant){
		"instance type":       func(v *v1.ProductionVariant) { v.InstanceType = "ml.c5.large" },
		"autoscaling removed": func(v *v1.ProductionVariant) { v.Autoscaling = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("autoscaled"))
			client, id := w.externalSession().Autoscaling, resourceID(d, "main")
			w.check(w.putPolicyByHand(d, "main", "burst"))
			_, err := client.PutScheduledAction(ctx, &scaling.PutScheduledActionInput{ServiceNamespace: "sagemaker", ResourceId: id, ScalableDimension: instanceCount, ScheduledActionName: new("nightly")})
			w.check(err)
			w.edit(d, func() { edit(&d.Spec.ProductionVariants[0]) })
			w.expectPlanMatchesWrites(d)
			w.expect(d, "False", "ForeignScalingPolicies", "the scaling policy burst", "the scheduled action nightly")
			equal(w, w.applied("DeregisterScalableTarget"), 0)

			_, err = client.DeleteScheduledAction(ctx, &scaling.DeleteScheduledActionInput{ServiceNamespace: "sagemaker", ResourceId: id, ScalableDimension: instanceCount, ScheduledActionName: new("nightly")})
			w.check(err)
			_, err = client.DeleteScalingPolicy(ctx, &scaling.DeleteScalingPolicyInput{ServiceNamespace: "sagemaker", ResourceId: id, ScalableDimension: instanceCount, PolicyName: new("burst")})
			w.check(err)
			w.run(3 * transitionTime)
			w.expect(d, "True", "InService")
		})
	}
}

func TestExistingTargetAndNamedPolicyAreTakenOverInPlace(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	w.registerByHand(d, 1, 2)
	w.check(w.putPolicyByHand(d, "main", "legacy"))
	w.edit(d, func() {
		d.Spec.ProductionVariants[0].Autoscaling = targetTracking(1, 3, "VariantInvocationsPerInstance")
		d.Spec.ProductionVariants[0].Autoscaling.PolicyName = "legacy"
	})
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), []string{"RegisterScalableTarget", "TagResource", "PutScalingPolicy"})
	w.expectTargets("1-3 [legacy]")
	w.edit(d, func() { d.Spec.ProductionVariants[0].Autoscaling = nil })
	w.run(transitionTime)
	w.expectTargets()
}

func TestDeletedAutoscalingIsRestoredAndChangedBoundsAreKept(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("autoscaled"))
	w.registerByHand(d, 2, 30)
	equal(w, w.writesDuring(func() { w.run(2 * time.Minute) }), nil)
	w.expect(d, "True", "InService")
	equal(w, d.Status.Drift, []v1.Drift{{VariantName: "main", Property: "MaxCapacity", Spec: "10", Live: "30"}})

	w.check(w.deregisterByHand(d, "main"))
	w.run(2 * time.Minute)
	w.expectTargets("2-10 [mlplane-target-tracking]")
}

func TestAsyncEndpointScalesToZeroAndBack(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("large-model")
	// A plan masks the values of variables, so it would differ from the real request.
	d.Spec.Models[0].Containers[0].Environment = nil
	w.create(d)
	w.expectPlanMatchesWrites(d)
	w.expectTargets("0-4 [mlplane-scale-from-zero mlplane-target-tracking]")
	w.aws.Autoscale(d.Status.EndpointName, "main", 0)
	w.run(2 * transitionTime)
	w.setImage(d, newImage)
	w.expectPlanMatchesWrites(d)
	w.expect(d, "True", "InService")
	equal(w, w.liveVariants(), []string{"0:1"})

	w.aws.QueueRequest(d.Status.EndpointName, "main")
	w.run(2 * transitionTime)
	equal(w, w.liveVariants(), []string{"1:1"})

	w.delete(d)
	w.run(2 * transitionTime)
	w.expectGone(d)
	equal(w, w.aws.Resources(), emulator.Resources{})
}

func TestServerlessAutoscalingKeepsItsConcurrencyThroughARollout(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("serverless")
	d.Spec.ProductionVariants[0].Autoscaling = targetTracking(1, 8, v1.MetricProvisionedUtilization)
	w.createAndWaitReady(d)
	equal(w, w.aws.Resources().Targets[0].ScalableDimension, types.ScalableDimensionSageMakerVariantDesiredProvisionedConcurrency)
	w.aws.Autoscale(d.Status.EndpointName, "main", 6)
	w.run(2 * transitionTime)
	w.setImage(d, newImage)
	w.expectPlanMatchesWrites(d)
	w.expect(d, "True", "InService")
	equal(w, *d.Status.ProductionVariants[0].CurrentServerlessConfig.ProvisionedConcurrency, 6)
}

func TestEveryAutoscalingFieldReachesAWS(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("autoscaled")
	spec := d.Spec.ProductionVariants[0].Autoscaling
	spec.SuspendedState = &v1.SuspendedState{DynamicScalingInSuspended: new(true), ScheduledScalingSuspended: new(true)}
	spec.TargetTracking.PredefinedMetric, spec.TargetTracking.DisableScaleIn = "", new(true)
	spec.TargetTracking.CustomMetric = &v1.CustomMetric{Namespace: "/aws/sagemaker/Endpoints", MetricName: "CPUUtilization", Statistic: "Average", Unit: "Percent"}
	w.createAndWaitReady(d)
	policy := func() string {
		return fmt.Sprint(w.requests("PutScalingPolicy")[w.applied("PutScalingPolicy")-1]["TargetTrackingScalingPolicyConfiguration"])
	}
	const rest = " MetricName:CPUUtilization Namespace:/aws/sagemaker/Endpoints Statistic:Average Unit:Percent] DisableScaleIn:true ScaleInCooldown:600 ScaleOutCooldown:60 TargetValue:70]"
	equal(w, policy(), "map[CustomizedMetricSpecification:map[Dimensions:[map[Name:EndpointName Value:"+d.Status.EndpointName+"] map[Name:VariantName Value:main]]"+rest)
	equal(w, fmt.Sprint(w.requests("RegisterScalableTarget")[0]["SuspendedState"]), "map[DynamicScalingInSuspended:true DynamicScalingOutSuspended:false ScheduledScalingSuspended:true]")

	w.edit(d, func() {
		spec := d.Spec.ProductionVariants[0].Autoscaling
		spec.SuspendedState, spec.TargetTracking.CustomMetric.Dimensions = nil, []v1.KeyValuePair{{Name: "Queue", Value: new("a")}}
	})
	w.run(transitionTime)
	equal(w, policy(), "map[CustomizedMetricSpecification:map[Dimensions:[map[Name:Queue Value:a]]"+rest)
	equal(w, *w.aws.Resources().Targets[0].SuspendedState.DynamicScalingInSuspended, false)
}

func TestAutoscalingThatIAMDeniesCanBeRemovedAgain(t *testing.T) {
	for name, denied := range map[string]*regexp.Regexp{"all": regexp.MustCompile(`Scal(able|ing)`), "writes": regexp.MustCompile(`egisterScalable|(Put|Delete)Scaling`)} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.aws.Intercept(func(call emulator.Call) (fault emulator.Fault) {
				if denied.MatchString(call.Action) {
					fault.Error = emulator.Denial
				}
				return fault
			})
			d := w.deployment("autoscaled")
			w.create(d)
			w.run(2 * transitionTime)
			w.expect(d, "False", "AccessDenied")
			w.edit(d, func() { d.Spec.ProductionVariants[0].Autoscaling = nil })
			w.run(transitionTime)
			w.expect(d, "True", "InService")
		})
	}
}

func TestRolloutsKeepBoundsThatWereChangedOutside(t *testing.T) {
	newType := func(w *fixture, d *deployment) {
		w.edit(d, func() { d.Spec.ProductionVariants[0].InstanceType = "ml.c5.large" })
	}
	for name, c := range map[string]struct {
		edit         func(*fixture, *deployment)
		bounds, live string
	}{
		"model":         {func(w *fixture, d *deployment) { w.setImage(d, newImage); w.expectPlanMatchesWrites(d) }, "6-20", "16:1"},
		"instance type": {func(w *fixture, d *deployment) { newType(w, d); w.expectPlanMatchesWrites(d) }, "6-20", "16:1"},
		"failed":        {func(w *fixture, d *deployment) { w.aws.FailDeployments(1, "no capacity"); newType(w, d) }, "6-20", "16:1"},
		"count": {func(w *fixture, d *deployment) {
			w.edit(d, func() { d.Spec.ProductionVariants[0].InitialInstanceCount = new(int64(3)) })
		}, "6-20", "6:1"},
		"instance type and bounds": {func(w *fixture, d *deployment) {
			w.edit(d, func() {
				variant := &d.Spec.ProductionVariants[0]
				variant.InstanceType, variant.Autoscaling.MaxCapacity = "ml.c5.large", new(int32(4))
			})
		}, "2-4", "4:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("autoscaled"))
			w.registerByHand(d, 6, 20)
			w.run(2 * transitionTime)
			w.aws.Autoscale(d.Status.EndpointName, "main", 16)
			w.run(2 * transitionTime)
			c.edit(w, d)
			w.run(4 * transitionTime)
			w.expectTargets(c.bounds + " [mlplane-target-tracking]")
			equal(w, w.liveVariants(), []string{c.live})
		})
	}
}

func TestRolloutReadsBoundsThatWereChangedSinceTheLastDriftCheck(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("autoscaled"))
	w.registerByHand(d, 2, 20)
	w.edit(d, func() { d.Spec.ProductionVariants[0].InstanceType = "ml.c5.large" })
	w.run(4 * transitionTime)
	w.expectTargets("2-20 [mlplane-target-tracking]")
}
