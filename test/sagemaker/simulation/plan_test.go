package simulation

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"pgregory.net/rapid"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

// arnPrefix matches the part of a new resource's ARN that a plan cannot know.
var arnPrefix = regexp.MustCompile(`arn:(aws:(sagemaker|autoscaling):[^:]+:\d+|\.\.\.):`)

func (w *fixture) request(action string, body []byte) string {
	var fields map[string]any
	w.check(json.Unmarshal(arnPrefix.ReplaceAll(body, nil), &fields))
	return fmt.Sprint(action, fields)
}

// plan returns the dry run of a stored deployment.
func (w *fixture) plan(d *deployment) *v1.HostingDeploymentPlan {
	w.t.Helper()
	var plan *v1.HostingDeploymentPlan
	for plan == nil {
		var err error
		w.refresh(d)
		equal(w, w.writesDuring(func() { plan, err = hosting.Plan(ctx, w.dependencies(), d, func(string) {}) }), nil)
		if sagemaker.ReasonOf(err) == sagemaker.StaleRead {
			w.run(time.Second)
		} else {
			w.check(err)
		}
	}
	return plan
}

// expectPlanMatchesWrites compares every write of a plan, and its outcome, with what the controller then does.
func (w *fixture) expectPlanMatchesWrites(d *deployment) *v1.HostingDeploymentPlan {
	w.t.Helper()
	plan := w.plan(d)
	var planned, done []string
	for _, call := range plan.Calls {
		planned = append(planned, w.request(call.Action, call.Request.Raw))
	}
	writes := slices.DeleteFunc(w.callsDuring(func() { w.run(8 * transitionTime) }), func(call emulator.Call) bool { return !call.IsWrite() })
	for _, call := range writes {
		done = append(done, w.request(call.Action, call.Body))
	}
	equal(w, planned, done)
	// A fleet is the set of instances behind an endpoint.
	equal(w, plan.ReplacesFleet, slices.ContainsFunc(writes, func(call emulator.Call) bool {
		return call.Action == "UpdateEndpoint" || call.Action == "DeleteEndpoint"
	}))
	w.refresh(d)
	var problems []v1.PlanProblem
	if ready := condition.Find(d.Status.Conditions, condition.Ready); ready.Status != "True" {
		problems = append(problems, v1.PlanProblem{Reason: ready.Reason, Message: ready.Message})
	}
	equal(w, plan.Problems, problems)
	return plan
}

func TestPlanMatchesControllerAfterRandomEdits(t *testing.T) {
	edits := []func(*v1.HostingDeploymentSpec, int64){
		func(s *v1.HostingDeploymentSpec, n int64) { s.ProductionVariants[0].InitialInstanceCount = &n },
		func(s *v1.HostingDeploymentSpec, n int64) { s.ProductionVariants[1].InitialInstanceCount = &n },
		func(s *v1.HostingDeploymentSpec, n int64) { s.ProductionVariants[1].InitialVariantWeight = &n },
		func(s *v1.HostingDeploymentSpec, n int64) {
			s.Models[n%2].Containers[0].Image = fmt.Sprint(newImage, n)
		},
		func(s *v1.HostingDeploymentSpec, n int64) { s.Redeploy = fmt.Sprint(n) },
		func(s *v1.HostingDeploymentSpec, n int64) { s.Tags = tags(fmt.Sprint("key", n), "value") },
		func(s *v1.HostingDeploymentSpec, n int64) { s.RetainAllVariantProperties = new(n%2 == 0) },
	}
	rapid.Check(t, func(t *rapid.T) {
		w := newFixture(t)
		d := w.deployment("canary")
		w.create(d)
		for range rapid.IntRange(0, 3).Draw(t, "rounds") {
			w.run(rapid.SampledFrom([]time.Duration{0, transitionTime / 2, 3 * transitionTime, 6 * transitionTime}).Draw(t, "wait"))
			w.edit(d, func() {
				for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(edits)-1), 1, 4).Draw(t, "edits") {
					edits[i](&d.Spec, rapid.Int64Range(1, 4).Draw(t, "number"))
				}
			})
		}
		w.expectPlanMatchesWrites(d)
	})
}

func TestPlanMatchesControllerForFailedEndpoints(t *testing.T) {
	redeploy := func(w *fixture, d *deployment) {
		w.edit(d, func() { d.Spec.Redeploy, d.Spec.Tags = "now", tags("a", "b") })
	}
	setStatus := func(w *fixture, d *deployment, status types.EndpointStatus, reason string) {
		w.aws.SetStatus(d.Status.EndpointName, status, reason)
		w.run(transitionTime)
	}
	for name, c := range map[string]struct {
		history         func(*fixture, *deployment)
		calls, problems int
	}{
		"failed": {func(w *fixture, d *deployment) { setStatus(w, d, types.EndpointStatusFailed, "unhealthy") }, 0, 1},
		"failed and redeployed": {func(w *fixture, d *deployment) {
			setStatus(w, d, types.EndpointStatusFailed, "unhealthy")
			redeploy(w, d)
		}, 8, 0},
		"rolled back": {func(w *fixture, d *deployment) { w.setImage(d, brokenImage); w.run(3 * transitionTime) }, 0, 1},
		"rolled back and reverted": {func(w *fixture, d *deployment) {
			good := d.Spec.Models[0].Containers[0].Image
			w.setImage(d, brokenImage)
			w.run(3 * transitionTime)
			w.setImage(d, good)
		}, 2, 0},
		"being deleted by someone": {func(w *fixture, d *deployment) {
			_, err := w.externalClient().DeleteEndpoint(ctx, &sdk.DeleteEndpointInput{EndpointName: &d.Status.EndpointName})
			w.check(err)
		}, 1, 0},
		"already scaled by someone": {func(w *fixture, d *deployment) {
			_, err := w.externalClient().UpdateEndpointWeightsAndCapacities(ctx, &sdk.UpdateEndpointWeightsAndCapacitiesInput{
				EndpointName:                &d.Status.EndpointName,
				DesiredWeightsAndCapacities: []types.DesiredWeightAndCapacity{{VariantName: new("main"), DesiredInstanceCount: new(int32(6))}},
			})
			w.check(err)
			w.run(2 * transitionTime)
			w.edit(d, func() {
				d.Spec.Redeploy, d.Spec.RetainAllVariantProperties, d.Spec.ProductionVariants[0].InitialInstanceCount = "now", new(true), new(int64(6))
			})
		}, 3, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("basic"))
			c.history(w, d)
			plan := w.expectPlanMatchesWrites(d)
			equal(w, []int{len(plan.Calls), len(plan.Problems)}, []int{c.calls, c.problems})
		})
	}
}

func TestPlanMatchesControllerForAdoption(t *testing.T) {
	w := newFixture(t)
	// This creates an endpoint, its config and its model outside mlplane.
	w.foreignEndpoint("legacy", "legacy-config", "legacy-model")
	d := w.deployment("basic")
	d.Spec.EndpointName, d.Spec.Models[0].Containers[0].Image = "legacy", newImage
	w.create(d)
	equal(w, w.expectPlanMatchesWrites(d).Problems[0].Reason, "NameConflict")
	w.edit(d, func() { d.Spec.AdoptExisting = new(true) })
	equal(w, w.expectPlanMatchesWrites(d).ReplacesFleet, true)
}
