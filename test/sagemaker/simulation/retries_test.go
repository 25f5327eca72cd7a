package simulation

import (
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

const (
	serviceFailure = " Request to service failed. If failure persists after retry, contact customer support."
	roleFailure    = `The execution role ARN is invalid. Please ensure that the role exists and that its trust relationship policy allows the action "sts:AssumeRole".`
)

// The live config is the endpoint config that the endpoint currently uses.
func TestDeletedLiveConfigStallsAndIsRestoredOnRevert(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("basic"))
	good := d.Spec.Models[0].Containers[0].Image
	w.outOfBand(func() {
		_, err := w.externalClient().DeleteEndpointConfig(ctx, &sdk.DeleteEndpointConfigInput{EndpointConfigName: &d.Status.LiveEndpointConfigName})
		w.check(err)
	})
	w.setImage(d, newImage)
	w.run(2 * time.Minute)
	// storeWrites counts the controller's writes to the API server.
	writes := w.storeWrites
	calls := w.callsDuring(func() { w.run(10 * time.Minute) })
	w.expect(d, "False", "LiveConfigDeleted", "Revert this edit")
	if len(calls) > 50 || w.storeWrites-writes > 2 {
		t.Errorf("%d calls and %d status writes in 10 minutes", len(calls), w.storeWrites-writes)
	}

	w.setImage(d, good)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), []string{"CreateEndpointConfig"})
	w.setImage(d, newImage)
	w.run(2 * transitionTime)
	w.expect(d, "True", "InService")
	// The numbers count models, endpoint configs and endpoints.
	w.expectResources(1, 1, 1)
}

func TestRetriesBackOffEvenIfEachReconcileChangesSomething(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	d := w.createAndWaitReady(w.deployment("basic"))
	// This error makes the controller create the config again, and tag it, before each retry.
	w.fail("UpdateEndpoint", &emulator.Error{Status: 400, Code: "ValidationException", Message: `Could not find endpoint configuration "x".`})
	w.setImage(d, newImage)
	w.run(time.Minute)
	if attempts := countOf(w.callsDuring(func() { w.run(10 * time.Minute) }), "UpdateEndpoint"); attempts < 1 || attempts > 30 {
		t.Errorf("%d attempts in 10 minutes", attempts)
	}
}

func TestTransientFailuresAreRetriedAFewTimesWithGrowingDelays(t *testing.T) {
	for name, c := range map[string]struct{ action, failure, reason string }{
		"update":   {"UpdateEndpoint", serviceFailure, "RolloutFailed"},
		"creation": {"CreateEndpoint", roleFailure, "EndpointFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			d := w.deployment("basic")
			if name == "update" {
				w.setImage(w.createAndWaitReady(d), newImage)
			} else {
				w.create(d)
			}
			// The next 100 creations or updates of an endpoint are accepted, and then fail.
			w.aws.FailDeployments(100, c.failure)
			var times []time.Time
			w.aws.Intercept(func(call emulator.Call) emulator.Fault {
				if call.Action == c.action {
					times = append(times, w.clock.Now())
				}
				return emulator.Fault{}
			})
			for range 12 {
				w.run(10 * time.Minute)
				w.restart()
			}
			w.expect(d, "False", c.reason, "spec.redeploy")
			equal(w, []any{len(times), condition.IsTrue(d.Status.Conditions, condition.Stalled)}, []any{4, true})
			if gaps := []time.Duration{times[1].Sub(times[0]), times[2].Sub(times[1]), times[3].Sub(times[2])}; !slices.IsSorted(gaps) || gaps[2] < gaps[0]+4*time.Minute {
				t.Errorf("the attempts were %v apart", gaps)
			}
		})
	}
}

func TestEndpointStartsOnceItsRoleHasPropagated(t *testing.T) {
	w := newFixture(t)
	w.aws.FailDeployments(1, roleFailure)
	d := w.deployment("basic")
	w.create(d)
	w.afterReconcile = func() { w.refresh(d); equal(w, condition.IsTrue(d.Status.Conditions, condition.Stalled), false) }
	w.run(6 * transitionTime)
	w.expect(d, "True", "InService")
	w.expectResources(1, 1, 1)
}

func TestDroppedConnectionToSTSKeepsReady(t *testing.T) {
	w := newFixture(t)
	w.setEnv("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/mlplane", "AWS_WEB_IDENTITY_TOKEN_FILE="+harness.Write(t, "token", "token"))
	d := w.createAndWaitReady(w.deployment("basic"))
	drops := 1
	w.aws.Intercept(func(emulator.Call) emulator.Fault { drops--; return emulator.Fault{Drop: drops >= 0} })
	w.restart()
	w.run(0)
	w.expect(d, "True", "InService")
	equal(w, condition.IsTrue(d.Status.Conditions, "Synced"), true)

	drops = 1000
	w.restart()
	w.run(5 * time.Second)
	w.expect(d, "True", "InService")
	equal(w, condition.Find(d.Status.Conditions, "Synced").Reason, "SageMakerUnavailable")
}

func TestReadyStaysWhileAWSScalesOrPatches(t *testing.T) {
	w := newFixture(t)
	d := w.createAndWaitReady(w.deployment("autoscaled"))
	seen := map[string]bool{}
	w.afterReconcile = func() { w.expect(d, "True", "InService"); seen[d.Status.EndpointStatus] = true }
	w.aws.Autoscale(d.Status.EndpointName, "main", 7)
	w.run(2 * transitionTime)
	w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusSystemUpdating, "")
	w.run(transitionTime)
	equal(w, seen, map[string]bool{"InService": true, "Updating": true, "SystemUpdating": true})
	equal(w, []any{*d.Status.ProductionVariants[0].CurrentInstanceCount, len(d.Status.Drift)}, []any{int64(7), 0})
}
