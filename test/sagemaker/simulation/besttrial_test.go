package simulation

import (
	"testing"
	"time"

	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
	"github.com/mlplane/mlplane/test/emulator"
)

func (w *fixture) jobAndDeployment(image string) (*job, *deployment) {
	j, d := w.job(), w.deployment("basic")
	j.Spec.HyperParameterTuningJobName, j.Spec.TrainingJobDefinition.AlgorithmSpecification.TrainingImage = "search", image
	container := &d.Spec.Models[0].Containers[0]
	container.ModelDataURL, container.ModelDataFrom = "", &v1.ModelDataFrom{TuningJobRef: &v1.TuningJobReference{Name: j.Name}}
	w.create(d)
	w.create(j)
	return j, d
}

const bestArtifact = "s3://example-bucket/churn/models/search-002/output/model.tar.gz"

func TestDeploymentWaitsForTheTuningJobAndPinsItsBestTrial(t *testing.T) {
	// The first trial (training job) of this image reports NaN, and SageMaker names it as the best.
	w := newFixture(t)
	j, d := w.jobAndDeployment("registry.example/trainer:diverges")
	w.run(transitionTime + 30*time.Second)
	w.expect(d, "False", "WaitingForTuningJob", j.Name)
	// The numbers count models, endpoint configs and endpoints.
	w.expectResources(0, 0, 0)
	equal(w, w.plan(d).Instances, []v1.InstanceChange{{InstanceType: "ml.m5.large", After: 1}})

	w.run(3 * transitionTime)
	w.expect(d, "True", "InService")
	w.expect(j, "True", "Completed", "0.9318")
	equal(w, d.Status.ModelArtifacts, []v1.ModelArtifact{{TuningJob: j.Name, TrainingJobName: "search-002", Objective: "0.9318", ModelDataURL: bestArtifact}})
	equal(w, *w.aws.Resources().Models[0].PrimaryContainer.ModelDataUrl, bestArtifact)

	board, err := tuning.NewLeaderboards(w.connector).Page(ctx, j, &v1.LeaderboardOptions{})
	w.check(err)
	first, last := board.Trials[0], board.Trials[3]
	equal(w, []any{first.ModelArtifact, *first.BillableSeconds, last.TrainingJobName, last.Rank}, []any{bestArtifact, int64(90), "search-001", int32(0)})

	w.delete(j)
	w.run(0)
	w.create(w.job())
	w.restart()
	equal(w, w.writesDuring(func() { w.run(4 * transitionTime) }), []string{"CreateHyperParameterTuningJob"})
	w.expect(d, "True", "InService")
}

func TestFailedTuningJobIsNotDeployed(t *testing.T) {
	w := newFixture(t)
	_, d := w.jobAndDeployment(brokenImage)
	w.run(4 * transitionTime)
	w.expect(d, "False", "NoBestTrial", "has failed")
	w.expectResources(0, 0, 0)
}

func TestStoppedTuningJobKeepsItsTrialsAndItsBestTrialIsServed(t *testing.T) {
	w := newFixture(t)
	j, d := w.jobAndDeployment(newImage)
	w.run(transitionTime + 30*time.Second)
	w.edit(j, func() { j.Spec.Stop = new(true) })
	w.run(4 * transitionTime)
	w.expect(j, "True", "Stopped", "2 completed", "2 stopped")
	equal(w, []any{state.OfTuningJob(j), w.applied("StopHyperParameterTuningJob")}, []any{state.Suspended, 1})
	w.expect(d, "True", "InService")
	equal(w, d.Status.ModelArtifacts[0].ModelDataURL, bestArtifact)

	board, err := tuning.NewLeaderboards(w.connector).Page(ctx, j, &v1.LeaderboardOptions{})
	w.check(err)
	stopped := board.Trials[3]
	equal(w, []any{board.Trials[1].Rank, stopped.Rank, stopped.ModelArtifact, *stopped.BillableSeconds}, []any{int32(2), int32(0), "", int64(30)})

	resumed := j.DeepCopy()
	resumed.Spec.Stop = nil
	equal(w, validation.ValidateTuningJobChange(resumed, j)[0].Field, "spec.stop")
}

func TestJobWithStopSetDoesNotStart(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	j.Spec.Stop = new(true)
	w.create(j)
	equal(w, w.writesDuring(func() { w.run(transitionTime) }), nil)
	w.expect(j, "False", "Stopped", "spec.stop")
	w.edit(j, func() { j.Spec.Stop = nil })
	w.run(3 * transitionTime)
	w.expect(j, "True", "Completed")
}

func TestJobCompletesWithoutThePermissionToDescribeTrials(t *testing.T) {
	w := newFixture(t)
	w.fail("DescribeTrainingJob", emulator.Denial)
	j, d := w.jobAndDeployment(newImage)
	w.run(3 * transitionTime)
	w.expect(j, "True", "Completed", "0.9318")
	w.expect(d, "False", "AccessDenied", "DescribeTrainingJob")
}

func TestAdoptedEndpointThatServesTheBestTrialWithASecretIsNotReplaced(t *testing.T) {
	// withHost adds a Kubernetes cluster, in which setToken writes the Secret "hub".
	w := newFixture(t).withHost()
	w.setToken("token")
	_, d := w.jobAndDeployment(newImage)
	w.edit(d, func() {
		d.Spec.DeletionPolicy, d.Spec.Models[0].Containers[0].Environment = v1.DeletionPolicyRetain, tokenFrom("hub")
	})
	w.run(5 * transitionTime)
	w.delete(d)
	w.run(0)
	successor := w.deploymentThatAdopts(d.Status.EndpointName)
	successor.Spec.Models = d.Spec.Models
	equal(w, withoutTagging(w.writesDuring(func() { w.createAndWaitReady(successor) })), nil)
}
