package emulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// job is a tuning job. Its trials (training jobs) and status are computed from the clock. Each trial takes step.
type job struct {
	*sdk.CreateHyperParameterTuningJobInput
	arn     string
	created time.Time
	step    time.Duration
	stopped *time.Time
}

func noJob(name string) *Error {
	return &Error{http.StatusBadRequest, "ResourceNotFound", "Amazon SageMaker can't find a tuning job called " + name + "."}
}

func (r *region) createJob(in *sdk.CreateHyperParameterTuningJobInput) (*sdk.CreateHyperParameterTuningJobOutput, *Error) {
	if failure := checkName(in.HyperParameterTuningJobName, 32); failure != nil {
		return nil, failure
	}
	name, config := *in.HyperParameterTuningJobName, in.HyperParameterTuningJobConfig
	// API reference, CreateHyperParameterTuningJob: job names are not case-sensitive.
	if r.jobs.hasIgnoringCase(name, r.now) {
		return nil, &Error{http.StatusBadRequest, "ResourceInUse", "A hyperparameter tuning job with the name " + name + " already exists."}
	}
	if config == nil || config.ResourceLimits == nil || aws.ToInt32(config.ResourceLimits.MaxParallelTrainingJobs) < 1 {
		return nil, invalid("A tuning job needs MaxParallelTrainingJobs.")
	}
	if (in.TrainingJobDefinition == nil) == (len(in.TrainingJobDefinitions) == 0) {
		return nil, invalid("Exactly one of TrainingJobDefinition and TrainingJobDefinitions must be given.")
	}
	j := &job{CreateHyperParameterTuningJobInput: in, arn: r.arn("hyper-parameter-tuning-job", name), created: r.now, step: r.step}
	for _, definition := range j.definitions() {
		if definition.AlgorithmSpecification == nil || j.objective(definition) == nil || j.ranges(definition) == nil {
			return nil, invalid("Each training job definition needs an algorithm, an objective and ranges.")
		}
	}
	// Developer guide, "Run a Warm Start Hyperparameter Tuning Job".
	if in.WarmStartConfig != nil {
		for _, parent := range in.WarmStartConfig.ParentHyperParameterTuningJobs {
			if p := r.jobs.at(aws.ToString(parent.HyperParameterTuningJobName), r.now); p == nil || p.describe(r.now).HyperParameterTuningEndTime == nil {
				return nil, invalid("The parent %s is not in a terminal state.", aws.ToString(parent.HyperParameterTuningJobName))
			}
		}
	}
	if failure := r.setTags(j.arn, nil, in.Tags); failure != nil {
		return nil, failure
	}
	r.jobs.set(name, r.now, j)
	return &sdk.CreateHyperParameterTuningJobOutput{HyperParameterTuningJobArn: &j.arn}, nil
}

func (j *job) definitions() []types.HyperParameterTrainingJobDefinition {
	if j.TrainingJobDefinition != nil {
		return []types.HyperParameterTrainingJobDefinition{*j.TrainingJobDefinition}
	}
	return j.TrainingJobDefinitions
}

func (j *job) objective(definition types.HyperParameterTrainingJobDefinition) *types.HyperParameterTuningJobObjective {
	return cmp.Or(definition.TuningObjective, j.HyperParameterTuningJobConfig.HyperParameterTuningJobObjective)
}

func (j *job) ranges(definition types.HyperParameterTrainingJobDefinition) *types.ParameterRanges {
	return cmp.Or(definition.HyperParameterRanges, j.HyperParameterTuningJobConfig.ParameterRanges)
}

func (j *job) describe(when time.Time) *sdk.DescribeHyperParameterTuningJobOutput {
	out := &sdk.DescribeHyperParameterTuningJobOutput{
		HyperParameterTuningJobName: j.HyperParameterTuningJobName, HyperParameterTuningJobArn: &j.arn, CreationTime: &j.created,
		HyperParameterTuningJobConfig: j.HyperParameterTuningJobConfig, WarmStartConfig: j.WarmStartConfig, Autotune: j.Autotune,
		TrainingJobDefinition: j.describedDefinition(), TrainingJobDefinitions: j.TrainingJobDefinitions,
	}
	states := map[types.TrainingJobStatus]int32{}
	for _, trial := range j.trials(when) {
		states[trial.TrainingJobStatus]++
		if isBetter(&trial, out.BestTrainingJob) {
			out.BestTrainingJob = &trial
		}
	}
	done, running, failed := states[types.TrainingJobStatusCompleted], states[types.TrainingJobStatusInProgress], states[types.TrainingJobStatusFailed]
	out.TrainingJobStatusCounters = &types.TrainingJobStatusCounters{
		Completed: &done, InProgress: &running, NonRetryableError: &failed, RetryableError: new(int32(0)), Stopped: new(states[types.TrainingJobStatusStopped]),
	}
	out.ObjectiveStatusCounters = &types.ObjectiveStatusCounters{Succeeded: &done, Pending: &running, Failed: &failed}
	if j.WarmStartConfig != nil {
		out.OverallBestTrainingJob = out.BestTrainingJob
	}

	end, ending, final := j.start(j.size()-1).Add(j.step), types.HyperParameterTuningJobStatusInProgress, types.HyperParameterTuningJobStatusCompleted
	if j.stopped != nil {
		end, ending, final = j.stopped.Add(j.step), types.HyperParameterTuningJobStatusStopping, types.HyperParameterTuningJobStatusStopped
	}
	switch {
	case when.Before(end):
		out.HyperParameterTuningJobStatus = ending
	case j.stopped == nil && done == 0:
		out.HyperParameterTuningJobStatus, out.HyperParameterTuningEndTime = types.HyperParameterTuningJobStatusFailed, &end
		out.FailureReason = new("No training job succeeded: there is no objective metric." + echo(j.definitions()[0].Environment))
	default:
		out.HyperParameterTuningJobStatus, out.HyperParameterTuningEndTime = final, &end
	}
	return out
}

// describedDefinition adds to the definition what users report that a Describe call adds.
func (j *job) describedDefinition() *types.HyperParameterTrainingJobDefinition {
	if j.TrainingJobDefinition == nil {
		return nil
	}
	described, algorithm, metric := *j.TrainingJobDefinition, *j.TrainingJobDefinition.AlgorithmSpecification, j.objective(*j.TrainingJobDefinition).MetricName
	described.StaticHyperParameters = map[string]string{"_tuning_objective_metric": aws.ToString(metric)}
	maps.Copy(described.StaticHyperParameters, j.TrainingJobDefinition.StaticHyperParameters)
	algorithm.MetricDefinitions = append(slices.Clone(algorithm.MetricDefinitions), types.MetricDefinition{Name: new("ObjectiveMetric"), Regex: new("(.*)")})
	described.AlgorithmSpecification = &algorithm
	described.EnableNetworkIsolation, described.EnableManagedSpotTraining = new(aws.ToBool(described.EnableNetworkIsolation)), new(aws.ToBool(described.EnableManagedSpotTraining))
	return &described
}

func (r *region) jobNamed(name *string, when time.Time) (*job, *Error) {
	if j := r.jobs.at(aws.ToString(name), when); j != nil {
		return j, nil
	}
	return nil, noJob(aws.ToString(name))
}

func (r *region) describeJob(in *sdk.DescribeHyperParameterTuningJobInput) (*sdk.DescribeHyperParameterTuningJobOutput, *Error) {
	// r.asOf is the time that reads see. It lags behind r.now in a stale read.
	j, failure := r.jobNamed(in.HyperParameterTuningJobName, r.asOf)
	if failure != nil {
		return nil, failure
	}
	return j.describe(r.asOf), nil
}

func (r *region) stopJob(in *sdk.StopHyperParameterTuningJobInput) (*sdk.StopHyperParameterTuningJobOutput, *Error) {
	j, failure := r.jobNamed(in.HyperParameterTuningJobName, r.now)
	if failure != nil {
		return nil, failure
	}
	if status := j.describe(r.now).HyperParameterTuningJobStatus; status != types.HyperParameterTuningJobStatusInProgress {
		return nil, invalid("The request was rejected because the tuning job is in status %s.", status)
	}
	stopping := *j
	stopping.stopped = new(r.now)
	r.jobs.set(*in.HyperParameterTuningJobName, r.now, &stopping)
	return &sdk.StopHyperParameterTuningJobOutput{}, nil
}

func (r *region) deleteJob(in *sdk.DeleteHyperParameterTuningJobInput) (*sdk.DeleteHyperParameterTuningJobOutput, *Error) {
	j, failure := r.jobNamed(in.HyperParameterTuningJobName, r.now)
	if failure == nil {
		r.jobs.set(*in.HyperParameterTuningJobName, r.now, nil)
		r.tags.set(j.arn, r.now, nil)
	}
	return &sdk.DeleteHyperParameterTuningJobOutput{}, failure
}

func (r *region) listJobs(in *listInput) (*sdk.ListHyperParameterTuningJobsOutput, *Error) {
	var all []types.HyperParameterTuningJobSummary
	for _, j := range r.jobs.all(r.asOf) {
		if d := j.describe(r.asOf); in.includes(j.created) {
			all = append(all, types.HyperParameterTuningJobSummary{
				HyperParameterTuningJobName: d.HyperParameterTuningJobName, HyperParameterTuningJobArn: d.HyperParameterTuningJobArn,
				HyperParameterTuningJobStatus: d.HyperParameterTuningJobStatus, Strategy: j.HyperParameterTuningJobConfig.Strategy, CreationTime: d.CreationTime,
				TrainingJobStatusCounters: d.TrainingJobStatusCounters, ObjectiveStatusCounters: d.ObjectiveStatusCounters,
			})
		}
	}
	if in.SortBy == "CreationTime" && in.SortOrder == "Descending" {
		slices.SortStableFunc(all, func(a, b types.HyperParameterTuningJobSummary) int { return b.CreationTime.Compare(*a.CreationTime) })
	}
	summaries, next, failure := page(all, in)
	return &sdk.ListHyperParameterTuningJobsOutput{HyperParameterTuningJobSummaries: summaries, NextToken: next}, failure
}

func (r *region) listTrials(in *listInput) (*sdk.ListTrainingJobsForHyperParameterTuningJobOutput, *Error) {
	j, failure := r.jobNamed(&in.HyperParameterTuningJobName, r.asOf)
	if failure != nil {
		return nil, failure
	}
	trials, next, failure := page(j.trials(r.asOf), in)
	return &sdk.ListTrainingJobsForHyperParameterTuningJobOutput{TrainingJobSummaries: trials, NextToken: next}, failure
}
