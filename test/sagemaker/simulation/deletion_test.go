package simulation

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
)

var deletionInOrder = []string{"DeleteEndpoint", "DeleteEndpointConfig", "DeleteModel"}

func TestDeletionFromEveryState(t *testing.T) {
	for _, status := range types.EndpointStatus("").Values() {
		t.Run(string(status), func(t *testing.T) {
			w := newFixture(t)
			d := w.createAndWaitReady(w.deployment("basic"))
			w.aws.SetStatus(d.Status.EndpointName, status, "")
			w.delete(d)
			writes := w.writesDuring(func() {
				// run advances the fake clock and reconciles. transitionTime is how long an endpoint takes to change its status.
				w.run(3 * transitionTime)
				w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusInService, "")
				w.run(3 * transitionTime)
			})
			equal(w, writes, deletionInOrder)
			w.expectGone(d)
			// The numbers count models, endpoint configs and endpoints.
			w.expectResources(0, 0, 0)
		})
	}
}

func TestDeletionWaitsForCreationAndSaysWhy(t *testing.T) {
	w := newFixture(t)
	d := w.deployment("basic")
	w.create(d)
	w.run(time.Second)
	w.refresh(d)
	w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusCreating, "")
	w.delete(d)
	equal(w, w.writesDuring(func() { w.run(time.Hour) }), nil)
	w.expect(d, "False", "WaitingToDelete", "while it is Creating")

	w.aws.SetStatus(d.Status.EndpointName, types.EndpointStatusFailed, "no capacity")
	equal(w, w.writesDuring(func() { w.run(3 * transitionTime) }), deletionInOrder)
	w.expectGone(d)
}

func TestFinalizerWaitsForDeletionAndStop(t *testing.T) {
	w := newFixture(t)
	d, j := w.createAndWaitReady(w.deployment("basic")), w.job()
	w.create(j)
	w.run(10 * time.Second)
	w.delete(d)
	w.delete(j)
	w.run(time.Minute)
	w.expect(d, "False", "Deleting")
	w.expect(j, "False", "Stopping")
	equal(w, []string{d.Status.EndpointStatus, j.Status.HyperParameterTuningJobStatus}, []string{"Deleting", "Stopping"})
	w.expectResources(1, 1, 1)

	w.run(transitionTime)
	w.expectGone(d)
	w.expectGone(j)
	w.expectResources(0, 0, 0)
	equal(w, w.aws.Resources().Jobs[0].HyperParameterTuningJobStatus, "Stopped")
}

func TestRetainDeletesAnObjectWithoutCredentials(t *testing.T) {
	w := newFixture(t)
	d, j := w.createAndWaitReady(w.deployment("basic")), w.job()
	w.create(j)
	w.run(10 * time.Second)
	// The empty prefix makes every AWS action fail.
	w.fail("", emulator.Revoked)
	w.delete(d)
	w.delete(j)
	w.run(10 * time.Second)
	w.expect(d, "False", "NoCredentials", "security token", "spec.deletionPolicy")
	w.expect(j, "False", "NoCredentials", "security token", "spec.deletionPolicy")

	w.edit(d, func() { d.Spec.DeletionPolicy = v1.DeletionPolicyRetain })
	w.edit(j, func() { j.Spec.DeletionPolicy = v1.DeletionPolicyRetain })
	equal(w, len(w.callsDuring(func() { w.run(time.Second) })), 0)
	w.expectGone(d)
	w.expectGone(j)
	w.expectResources(1, 1, 1)
}

func TestObjectThatNeverReachedAWSIsDeletedAtOnce(t *testing.T) {
	w := newFixture(t)
	w.fail("", emulator.Outage)
	d, j := w.deployment("basic"), w.job()
	w.create(d)
	w.create(j)
	w.run(time.Minute)
	w.delete(d)
	w.delete(j)
	w.run(time.Second)
	w.expectGone(d)
	w.expectGone(j)
}

func TestJobThatFinishesJustBeforeStopIsRemoved(t *testing.T) {
	w := newFixture(t)
	w.rejectionsExpected = true
	j := w.job()
	w.create(j)
	w.run(10 * time.Second)
	w.aws.Intercept(func(call emulator.Call) emulator.Fault {
		if call.Action == "StopHyperParameterTuningJob" {
			w.clock.SetTime(w.clock.Now().Add(2 * transitionTime))
		}
		return emulator.Fault{}
	})
	w.delete(j)
	w.run(0)
	w.expectGone(j)
	equal(w, w.aws.Resources().Jobs[0].HyperParameterTuningJobStatus, "Completed")
}
