package tuning

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// trial is one training job of a tuning job.
type trial = types.HyperParameterTrainingJobSummary

// canBeBest is true for a completed trial with a finite objective. A stopped trial also reports an objective, but may have no model.
func canBeBest(t *trial) bool {
	if t == nil || t.TrainingJobStatus != types.TrainingJobStatusCompleted || t.FinalHyperParameterTuningJobObjectiveMetric == nil {
		return false
	}
	value := t.FinalHyperParameterTuningJobObjectiveMetric.Value
	return value != nil && !math.IsNaN(float64(*value)) && !math.IsInf(float64(*value), 0)
}

func minimizes(spec *v1.HyperparameterTuningJobSpec) bool {
	objective := ptr.Deref(spec.HyperParameterTuningJobConfig, v1.HyperParameterTuningJobConfig{}).HyperParameterTuningJobObjective
	for _, definition := range spec.Definitions() {
		objective = cmp.Or(objective, definition.TuningObjective)
	}
	return objective != nil && objective.Type == "Minimize"
}

// listRanked returns a job's trials, best first. Those that cannot be best come last.
func listRanked(ctx context.Context, session *sagemaker.Session, name string, spec *v1.HyperparameterTuningJobSpec) (trials []trial, err error) {
	// SageMaker's own sort by objective leaves out the trials that have none.
	pages := sdk.NewListTrainingJobsForHyperParameterTuningJobPaginator(session, &sdk.ListTrainingJobsForHyperParameterTuningJobInput{
		HyperParameterTuningJobName: &name, MaxResults: new(int32(sagemaker.PageSize)),
	}, func(o *sdk.ListTrainingJobsForHyperParameterTuningJobPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		trials = append(trials, page.TrainingJobSummaries...)
	}
	sign := -1.0
	if minimizes(spec) {
		sign = 1
	}
	// A lower score is better.
	score := func(t trial) float64 {
		if !canBeBest(&t) {
			return math.Inf(1)
		}
		return sign * float64(*t.FinalHyperParameterTuningJobObjectiveMetric.Value)
	}
	slices.SortFunc(trials, func(a, b trial) int {
		return cmp.Or(cmp.Compare(score(a), score(b)), cmp.Compare(aws.ToString(a.TrainingJobName), aws.ToString(b.TrainingJobName)))
	})
	return trials, nil
}

// bestOf returns SageMaker's best trial if that qualifies, and otherwise the best one that does, or nil.
func bestOf(ctx context.Context, session *sagemaker.Session, live *sdk.DescribeHyperParameterTuningJobOutput, spec *v1.HyperparameterTuningJobSpec) (*trial, error) {
	if live.BestTrainingJob == nil || canBeBest(live.BestTrainingJob) {
		return live.BestTrainingJob, nil
	}
	trials, err := listRanked(ctx, session, aws.ToString(live.HyperParameterTuningJobName), spec)
	if err != nil || len(trials) == 0 || !canBeBest(&trials[0]) {
		return nil, err
	}
	return &trials[0], nil
}

// addDetails sets the artifact and the billable time of a finished trial, which only DescribeTrainingJob returns.
func addDetails(ctx context.Context, session *sagemaker.Session, summary *v1.TrainingJobSummary) error {
	out, err := session.DescribeTrainingJob(ctx, &sdk.DescribeTrainingJobInput{TrainingJobName: &summary.TrainingJobName})
	if err != nil {
		return err
	}
	if out.ModelArtifacts != nil && out.TrainingJobStatus == types.TrainingJobStatusCompleted {
		summary.ModelArtifact = aws.ToString(out.ModelArtifacts.S3ModelArtifacts)
	}
	if out.BillableTimeInSeconds != nil {
		summary.BillableSeconds = new(int64(*out.BillableTimeInSeconds))
	}
	return nil
}

// BestTrial returns the best trial of a finished job with its artifact, or nil if no trial qualifies.
// It asks SageMaker, because users can write the best trial in the status.
func BestTrial(ctx context.Context, connector *sagemaker.Connector, j *v1.HyperparameterTuningJob) (*v1.TrainingJobSummary, error) {
	session, err := connector.Connect(ctx, j.Namespace, &j.Spec.CommonSpec)
	if err != nil {
		return nil, err
	}
	live, err := session.DescribeHyperParameterTuningJob(ctx, &sdk.DescribeHyperParameterTuningJobInput{HyperParameterTuningJobName: &j.Status.SageMakerHyperParameterTuningJobName})
	if err != nil {
		return nil, sagemaker.IgnoreNotFound(err)
	}
	if !isTerminal(string(live.HyperParameterTuningJobStatus)) {
		return nil, sagemaker.Errorf(sagemaker.StaleRead, "waiting for SageMaker to show that tuning job %s has finished", j.Status.SageMakerHyperParameterTuningJobName)
	}
	if err := session.CheckOwner(ctx, aws.ToString(live.HyperParameterTuningJobArn), j.UID); err != nil {
		return nil, err
	}
	best, err := bestOf(ctx, session, live, &j.Spec)
	if best == nil {
		return nil, err
	}
	summary := trialSummary(best)
	return summary, addDetails(ctx, session, summary)
}

// recordBest updates the best trials in the status.
func (r *syncer) recordBest(ctx context.Context, live *sdk.DescribeHyperParameterTuningJobOutput) error {
	best, err := bestOf(ctx, r.AWS, live, r.spec)
	if err != nil {
		return err
	}
	overall := live.OverallBestTrainingJob
	if overall != nil && !canBeBest(overall) {
		overall = best
	}
	update := func(recorded **v1.TrainingJobSummary, current *trial) error {
		summary := trialSummary(current)
		if summary != nil && *recorded != nil && (*recorded).TrainingJobName == summary.TrainingJobName && (*recorded).ModelArtifact != "" {
			return nil
		}
		// The details are optional, so that an IAM policy without DescribeTrainingJob does not stall the job.
		if summary != nil {
			if err := addDetails(ctx, r.AWS, summary); sagemaker.IgnoreNotFound(err) != nil && !sagemaker.IsTerminal(err) {
				return err
			}
		}
		*recorded = summary
		return nil
	}
	if err := update(&r.status.BestTrainingJob, best); err != nil {
		return err
	}
	return update(&r.status.OverallBestTrainingJob, overall)
}
