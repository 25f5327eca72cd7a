package simulation

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// expectScaling compares the only scalable target with "MIN-MAX", followed by the kinds of scaling that are suspended.
func (w *fixture) expectScaling(want string) {
	w.t.Helper()
	targets := w.aws.Resources().Targets
	equal(w, len(targets), 1)
	got := fmt.Sprint(*targets[0].MinCapacity, "-", *targets[0].MaxCapacity)
	if state := targets[0].SuspendedState; state != nil {
		for i, suspended := range []*bool{state.DynamicScalingInSuspended, state.DynamicScalingOutSuspended, state.ScheduledScalingSuspended} {
			if aws.ToBool(suspended) {
				got += []string{" in", " out", " scheduled"}[i]
			}
		}
	}
	equal(w, got, want)
}

func TestAutoscalingEditsKeepWhatTheyDoNotChange(t *testing.T) {
	type variant = v1.ProductionVariant
	suspend := func(v *variant) {
		v.Autoscaling.SuspendedState = &v1.SuspendedState{ScheduledScalingSuspended: new(true)}
	}
	newType := func(v *variant) { v.InstanceType = "ml.c5.large" }
	for name, c := range map[string]struct {
		edit  func(*variant)
		fails bool
		want  string
	}{
		"min":                 {edit: func(v *variant) { v.Autoscaling.MinCapacity = new(int32(3)) }, want: "3-8 in"},
		"max":                 {edit: func(v *variant) { v.Autoscaling.MaxCapacity = new(int32(12)) }, want: "4-12 in"},
		"min above live max":  {edit: func(v *variant) { v.Autoscaling.MinCapacity = new(int32(9)) }, want: "9-10 in"},
		"max below live min":  {edit: func(v *variant) { v.Autoscaling.MaxCapacity = new(int32(3)) }, want: "2-3 in"},
		"suspension":          {edit: suspend, want: "4-8 in scheduled"},
		"type":                {edit: newType, want: "4-8 in"},
		"type, rolled back":   {edit: func(v *variant) { newType(v); suspend(v) }, fails: true, want: "4-8 in"},
		"type and suspension": {edit: func(v *variant) { newType(v); suspend(v) }, want: "4-8 in scheduled"},
		"type and min":        {edit: func(v *variant) { newType(v); v.Autoscaling.MinCapacity = new(int32(5)) }, want: "5-8 in"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("autoscaled"))
			_, err := w.externalSession().Autoscaling.RegisterScalableTarget(ctx, &scaling.RegisterScalableTargetInput{
				ServiceNamespace: "sagemaker", ResourceId: resourceID(d, "main"), ScalableDimension: instanceCount,
				MinCapacity: new(int32(4)), MaxCapacity: new(int32(8)), SuspendedState: &types.SuspendedState{DynamicScalingInSuspended: new(true)},
			})
			w.check(err)
			w.run(2 * transitionTime)
			w.edit(d, func() { c.edit(&d.Spec.ProductionVariants[0]) })
			if c.fails {
				w.aws.FailDeployments(1, "no capacity")
			} else {
				w.expectPlanMatchesWrites(d)
			}
			w.run(4 * transitionTime)
			w.expectScaling(c.want)
		})
	}
}

func TestRevertingAPartlyAppliedEditRestoresTheBound(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("autoscaled"))
	// This sets the minimum and maximum capacity directly in AWS.
	w.registerByHand(d, 1, 10)
	w.fail("PutScalingPolicy", emulator.Denial)
	for _, most := range []int32{20, 10} {
		w.edit(d, func() { d.Spec.ProductionVariants[0].Autoscaling.MaxCapacity = &most })
		w.run(transitionTime)
		w.expectScaling(fmt.Sprint("1-", most))
	}
}

func TestEmulatorTreatsResourceAndDimensionAsOptionalFilters(t *testing.T) {
	w := newFixture(t)
	d, serverless := w.createAndWaitReady(w.deployment("autoscaled")), w.deployment("serverless")
	serverless.Spec.ProductionVariants[0].Autoscaling = targetTracking(1, 8, v1.MetricProvisionedUtilization)
	w.createAndWaitReady(serverless)
	client := w.externalSession().Autoscaling
	for _, c := range []struct {
		id        *string
		dimension types.ScalableDimension
		want      int
	}{{nil, "", 2}, {resourceID(d, "main"), "", 1}, {nil, instanceCount, 1}, {resourceID(serverless, "main"), instanceCount, 0}, {resourceID(d, "other"), "", 0}} {
		input := &scaling.DescribeScalableTargetsInput{ServiceNamespace: "sagemaker", ScalableDimension: c.dimension}
		if c.id != nil {
			input.ResourceIds = []string{*c.id}
		}
		targets, err := client.DescribeScalableTargets(ctx, input)
		w.check(err)
		policies, err := client.DescribeScalingPolicies(ctx, &scaling.DescribeScalingPoliciesInput{ServiceNamespace: "sagemaker", ResourceId: c.id, ScalableDimension: c.dimension})
		w.check(err)
		equal(w, []int{len(targets.ScalableTargets), len(policies.ScalingPolicies)}, []int{c.want, c.want})
		if c.id != nil && c.want > 0 {
			equal(w, policies.ScalingPolicies[0].ResourceId, c.id)
		}
	}
}
