package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestATuningJobIsWatchedAndRanked(t *testing.T) {
	u := administrator(t)
	const job = "hyperparametertuningjob/churn-search"
	u.kubectl(example(t, harness.TuningJob, "maxNumberOfTrainingJobs: 4", "maxNumberOfTrainingJobs: 12", "TrainingJobs: 2", "TrainingJobs: 3"), "create", "-f", "-")
	u.watch(job).awaitExit(0, "Succeeded 12/12 trials done", "12 completed, 0 running", "best trial validation:auc=0.")

	// A leaderboard lists a tuning job's trials (training jobs), best first.
	var board v1.Leaderboard
	harness.Check(t, json.Unmarshal([]byte(u.plugin("trials", job, "-o", "json")), &board))
	best := u.kubectl("", "get", job, "-o", "jsonpath={.status.bestTrainingJob.trainingJobName}")
	if len(board.Trials) != 12 || board.Trials[0].TrainingJobName != best {
		t.Fatalf("want 12 trials, led by %s: %+v", best, board)
	}
	printed := u.plugin("trials", "churn-search")
	harness.Check(t, checkContains(printed, "RANK TRIAL STATUS OBJECTIVE", "\n1 "+best+" Completed", "\n10 ", "2 more", "┤", "•", "validation:auc over time"))
	harness.Check(t, checkContains(u.plugin("trials", job, "--top=3", "-o", "wide"), "9 more; --top 12 lists all"))
	if rows := u.plugin("trials", job, "--top=3", "--no-headers"); strings.Count(rows, "\n") != 3 {
		t.Errorf("want three rows:\n%s", rows)
	}

	harness.Contains(t, u.limitedTo("get", "hyperparametertuningjobs").rejected("trials", job), `cannot get resource "hyperparametertuningjobs/trials"`)
	harness.Contains(t, u.rejected("trials", "mpijob/any"), "is not of the kind HyperparameterTuningJob")
	harness.Contains(t, u.rejected("suspend", job), "a tuning job cannot be paused")
	harness.Contains(t, u.rejected("retry", job), "a tuning job runs only once")
}

func TestAFailedEndpointIsRetried(t *testing.T) {
	u := administrator(t)
	const deployment = "hostingdeployment/churn"
	u.kubectl(example(t, harness.HostingDeployment), "create", "-f", "-")
	u.watch(deployment).awaitExit(0, deployment+" Running")
	endpoint := u.kubectl("", "get", deployment, "-o", "jsonpath={.status.endpointName}")
	u.awaitStatus(deployment, "endpoint "+endpoint+" InService in us-west-2", "variant main 1/1 instances, weight 1", " Live\n └─ model ")
	harness.Contains(t, u.rejected("retry", deployment), "no rollout has failed")
	harness.Contains(t, u.rejected("resume", deployment), "an endpoint cannot be paused")

	// hosted().aws is the SageMaker emulator of the package's shared cluster.
	hosted().aws.SetStatus(endpoint, types.EndpointStatusOutOfService, "the fleet was lost")
	u.awaitStatus(deployment, " Broken\n│ OutOfService: the fleet was lost")
	u.watch(deployment).awaitExit(1, "by itself: OutOfService")
	harness.Contains(t, u.plugin("retry", deployment), deployment+" will be rolled out again")
	u.watch(deployment).awaitExit(0, deployment+" Running")

	u.kubectl(example(t, harness.HostingDeployment, "1.7-1", "broken"), "apply", "-f", "-")
	u.watch(deployment).awaitExit(1, "rollout Failed Update, to config ", "by itself: RolloutFailed")
}
