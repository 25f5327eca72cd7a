package tuning

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/internal/sagemaker/cloudwatch"
	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	logGroup = "/aws/sagemaker/TrainingJobs"
	// bestTrial cannot be a trial's name, which ends in a number and a hash.
	bestTrial = "best"
)

// LocateLog finds the log of one of the tuning job's trials (training jobs), and also returns the trial's name.
func (l *Leaderboards) LocateLog(ctx context.Context, j *job, wanted string) (*cloudwatch.Source, string, error) {
	var ranking []v1.Trial
	if j.Status.HyperParameterTuningJobARN != "" {
		var err error
		if ranking, err = l.ranking(ctx, j); err != nil {
			return nil, "", err
		}
	}
	trial, err := chooseTrial(j, ranking, wanted)
	if err != nil {
		return nil, "", err
	}
	session, err := l.connector.Connect(ctx, j.Namespace, &j.Spec.CommonSpec)
	if err != nil {
		return nil, "", err
	}
	source := &cloudwatch.Source{Session: session, Group: logGroup, StreamPrefix: trial.TrainingJobName + "/", Created: created(trial).Time}
	if isTerminal(trial.TrainingJobStatus) {
		source.Ended = ptr.Deref(trial.TrainingEndTime, created(trial)).Time
	}
	return source, trial.TrainingJobName, nil
}

func created(trial v1.Trial) metav1.Time { return ptr.Deref(trial.CreationTime, metav1.Unix(0, 0)) }

func chooseTrial(j *job, ranking []v1.Trial, wanted string) (v1.Trial, error) {
	missing := logs.NotAvailable
	if j.Status.CompletionTime != nil {
		missing = logs.BadRequest
	}
	readyMessage := readiness.Of(j.Status.Conditions).Message
	if len(ranking) == 0 {
		return v1.Trial{}, missing("the job has started no trial: %s", readyMessage)
	}
	switch wanted {
	case "":
		return slices.MaxFunc(ranking, func(a, b v1.Trial) int {
			return cmp.Or(logPriority(a)-logPriority(b), created(a).Compare(created(b).Time), cmp.Compare(a.TrainingJobName, b.TrainingJobName))
		}), nil
	case bestTrial:
		if ranking[0].Rank == 0 {
			return v1.Trial{}, missing("trial: no trial has a result, so none is the best: %s", readyMessage)
		}
		return ranking[0], nil
	}
	i := slices.IndexFunc(ranking, func(trial v1.Trial) bool { return trial.TrainingJobName == wanted })
	if i < 0 {
		return v1.Trial{}, logs.BadRequest("trial: %q is not one of this job's trials; the subresource trials lists them, such as %s", wanted, ranking[0].TrainingJobName)
	}
	return ranking[i], nil
}

// logPriority puts running trials above the best, and that above the rest.
func logPriority(trial v1.Trial) int {
	switch {
	case trial.TrainingJobStatus == string(types.TrainingJobStatusInProgress):
		return 2
	case trial.Rank == 1:
		return 1
	}
	return 0
}
