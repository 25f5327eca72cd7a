package simulation

import (
	"strconv"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"

	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func TestJobCompletesDespiteServerDefaults(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	w.create(j)
	w.run(transitionTime + 30*time.Second)
	w.expect(j, "False", "InProgress", "2 completed, 2 running")
	w.run(transitionTime)
	w.expect(j, "True", "Completed", "best validation:auc is 0.9318")

	best := j.Status.BestTrainingJob
	equal(w, best.FinalHyperParameterTuningJobObjectiveMetric, &v1.ObjectiveMetric{MetricName: "validation:auc", Type: "Maximize", Value: "0.9318"})
	equal(w, best.TunedHyperParameters, []v1.KeyValuePair{{Name: "eta", Value: new("0.4559")}, {Name: "max_depth", Value: new("5")}})
	equal(w, j.Status.TrainingJobStatusCounters, &v1.TrainingJobStatusCounters{Completed: 4})
	equal(w, j.Status.SageMakerHyperParameterTuningJobName, "00000000000040008000000000000001")
	equal(w, j.Spec, w.job().Spec)

	// storeWrites counts the controller's writes to the API server.
	writes := w.storeWrites
	w.restart()
	equal(w, len(w.callsDuring(func() { w.run(time.Hour) })), 0)
	equal(w, w.storeWrites, writes)
}

func TestFailureReasonSurvivesARestart(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	j.Spec.TrainingJobDefinition.AlgorithmSpecification.TrainingImage = brokenImage
	w.create(j)
	w.run(3 * transitionTime)
	w.restart()
	w.run(transitionTime)
	w.expect(j, "False", "Failed", "no objective metric")
	// status.additional holds SageMaker's failure reason, or the last call's error.
	harness.Contains(t, j.Status.Additional, "no objective metric")
	equal(w, j.Status.TrainingJobStatusCounters, &v1.TrainingJobStatusCounters{NonRetryableError: 4, TotalError: 4})
	equal(w, w.eventCount("Warning Failed"), 1)
}

func TestDeletedJobNeverRunsAgain(t *testing.T) {
	for reason, age := range map[string]time.Duration{"Completed": 3 * transitionTime, "JobNotFound": transitionTime} {
		t.Run(reason, func(t *testing.T) {
			w := newFixture(t)
			j := w.job()
			w.create(j)
			w.run(age)
			w.refresh(j)
			_, err := w.externalClient().DeleteHyperParameterTuningJob(ctx, &sdk.DeleteHyperParameterTuningJobInput{HyperParameterTuningJobName: &j.Status.SageMakerHyperParameterTuningJobName})
			w.check(err)
			w.restart()
			w.edit(j, func() { j.Spec.Tags = tags("late", "edit") })
			equal(w, w.writesDuring(func() { w.run(10 * time.Minute) }), nil)
			w.refresh(j)
			equal(w, condition.Find(j.Status.Conditions, condition.Ready).Reason, reason)
		})
	}
}

func TestJobTagsChangeAfterItHasFinished(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	j.Spec.Tags = tags("tmp", "x")
	w.create(j)
	w.run(3 * transitionTime)
	w.edit(j, func() { j.Spec.Tags = tags("team", "b") })
	w.run(time.Second)
	w.expect(j, "True", "Completed")
	equal(w, w.aws.Tags(j.Status.HyperParameterTuningJobARN), map[string]string{"team": "b", v1.OwnerTag: "default/churn-search/" + string(j.UID)})
}

func TestWarmStartWaitsForItsParent(t *testing.T) {
	w := newFixture(t)
	parent, child := w.job(), w.job()
	parent.Spec.HyperParameterTuningJobName, child.Name = "parent", "child"
	child.Spec.WarmStartConfig = &v1.WarmStartConfig{
		WarmStartType: "TransferLearning", ParentHyperParameterTuningJobs: []v1.ParentTuningJob{{HyperParameterTuningJobName: "parent"}},
	}
	w.create(child)
	w.run(time.Minute)
	w.expect(child, "False", "WaitingForParent", "does not exist")
	w.create(parent)
	w.run(transitionTime)
	w.expect(child, "False", "WaitingForParent", "still InProgress")
	w.run(5 * transitionTime)
	w.expect(child, "True", "Completed")
	equal(w, child.Status.OverallBestTrainingJob, child.Status.BestTrainingJob)
}

func TestJobCanBeEditedOnlyWhileItIsKnownNotToRun(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	editable := func() bool {
		edited := j.DeepCopy()
		edited.Spec.TrainingJobDefinition.ResourceConfig.InstanceType = "ml.c5.xlarge"
		return len(validation.ValidateTuningJobChange(edited, j)) == 0
	}
	w.fail("Create", emulator.OverQuota)
	w.create(j)
	w.run(time.Minute)
	w.expect(j, "False", "QuotaExceeded", "service limit")
	equal(w, editable(), true)

	w.fail("Create", emulator.Outage)
	w.run(time.Minute)
	w.expect(j, "False", "SageMakerUnavailable")
	equal(w, editable(), false)
}

func TestOutagesKeepTheLastKnownStatus(t *testing.T) {
	for reason, failure := range map[string]*emulator.Error{"Throttled": emulator.Throttling, "SageMakerUnavailable": emulator.Outage} {
		t.Run(reason, func(t *testing.T) {
			w := newFixture(t)
			d, j := w.createAndWaitReady(w.deployment("basic")), w.job()
			w.create(j)
			w.run(30 * time.Second)
			w.fail("", failure)
			w.run(time.Minute)
			writes := w.storeWrites
			w.run(10 * time.Minute)
			equal(w, w.storeWrites, writes)
			w.expect(d, "True", "InService")
			w.refresh(j)
			equal(w, []string{d.Status.EndpointStatus, j.Status.HyperParameterTuningJobStatus}, []string{"InService", "InProgress"})
			equal(w, j.Status.TrainingJobStatusCounters.InProgress, 2)
			equal(w, condition.Find(d.Status.Conditions, v1.ConditionSynced).Reason, reason)

			w.aws.Intercept(nil)
			w.run(time.Minute)
			w.expect(j, "True", "Completed")
			w.refresh(d)
			equal(w, []any{d.Status.Additional, condition.IsTrue(d.Status.Conditions, v1.ConditionSynced)}, []any{"", true})
		})
	}
}

// A leaderboard lists a tuning job's trials (training jobs), best first. Rank 0 means unranked.
func TestLeaderboardIsRankedPagedAndCached(t *testing.T) {
	w := newFixture(t)
	j := w.job()
	config := j.Spec.HyperParameterTuningJobConfig
	config.HyperParameterTuningJobObjective.Type = "Minimize"
	config.ResourceLimits = &v1.ResourceLimits{MaxNumberOfTrainingJobs: new(int64(130)), MaxParallelTrainingJobs: new(int64(100))}
	w.create(j)
	w.run(transitionTime + 30*time.Second)
	w.refresh(j)

	boards, options := tuning.NewLeaderboards(w.connector), &v1.LeaderboardOptions{Limit: 50}
	var trials []v1.Trial
	for range 3 {
		page, err := boards.Page(ctx, j, options)
		w.check(err)
		trials, options.Continue = append(trials, page.Trials...), page.Continue
	}
	equal(w, []any{len(trials), options.Continue, w.applied("ListTrainingJobsForHyperParameterTuningJob")}, []any{130, "", 2})
	equal(w, trials[0].TrainingJobSummary, *j.Status.BestTrainingJob)
	last := 0.0
	for i, trial := range trials[:100] {
		value, err := strconv.ParseFloat(trial.FinalHyperParameterTuningJobObjectiveMetric.Value, 64)
		w.check(err)
		equal(w, []any{trial.Rank, value >= last, *trial.DurationSeconds}, []any{int32(i + 1), true, int64(transitionTime / time.Second)})
		last = value
	}
	equal(w, []any{trials[100].Rank, trials[100].TrainingJobStatus}, []any{int32(0), "InProgress"})

	_, err := w.externalClient().DeleteTags(ctx, &sdk.DeleteTagsInput{ResourceArn: &j.Status.HyperParameterTuningJobARN, TagKeys: []string{v1.OwnerTag}})
	w.check(err)
	if _, err := tuning.NewLeaderboards(w.connector).Page(ctx, j, options); err == nil {
		t.Error("the trials of a job that is no longer the object's were served")
	}
}
