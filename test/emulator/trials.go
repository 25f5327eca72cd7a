package emulator

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// size is the number of trials (training jobs). A job without a limit runs every combination of its categorical ranges.
func (j *job) size() int {
	if limit := j.HyperParameterTuningJobConfig.ResourceLimits.MaxNumberOfTrainingJobs; limit != nil {
		return int(*limit)
	}
	size := 1
	for _, choice := range j.ranges(j.definitions()[0]).CategoricalParameterRanges {
		size *= len(choice.Values)
	}
	return size
}

// start is when a trial begins: they run in parallel batches, each of which takes j.step.
func (j *job) start(index int) time.Time {
	batch := index / int(*j.HyperParameterTuningJobConfig.ResourceLimits.MaxParallelTrainingJobs)
	return j.created.Add(time.Duration(batch) * j.step)
}

func (j *job) trials(when time.Time) []types.HyperParameterTrainingJobSummary {
	if j.stopped != nil && j.stopped.Before(when) {
		when = *j.stopped
	}
	var trials []types.HyperParameterTrainingJobSummary
	for i := 0; i < j.size() && !j.start(i).After(when); i++ {
		trials = append(trials, j.trial(i, when))
	}
	return trials
}

// trial derives its parameters and result from its index.
func (j *job) trial(index int, when time.Time) types.HyperParameterTrainingJobSummary {
	definition := j.definitions()[index%len(j.definitions())]
	random := rand.New(rand.NewPCG(uint64(index), 1))
	name := fmt.Sprintf("%s-%03d", *j.HyperParameterTuningJobName, index+1)
	start, end := j.start(index), j.start(index).Add(j.step)
	trial := types.HyperParameterTrainingJobSummary{
		TrainingJobName: &name, TuningJobName: j.HyperParameterTuningJobName, TrainingJobDefinitionName: definition.DefinitionName,
		TrainingJobArn: new(j.arn[:strings.LastIndex(j.arn, ":")] + ":training-job/" + name),
		CreationTime:   &start, TrainingStartTime: &start, TunedHyperParameters: sample(j.ranges(definition), random),
	}
	switch {
	case when.Before(end) && j.stopped != nil:
		trial.TrainingJobStatus, trial.ObjectiveStatus, trial.TrainingEndTime = types.TrainingJobStatusStopped, types.ObjectiveStatusFailed, j.stopped
	case when.Before(end):
		trial.TrainingJobStatus, trial.ObjectiveStatus = types.TrainingJobStatusInProgress, types.ObjectiveStatusPending
	case isBroken(definition.AlgorithmSpecification.TrainingImage):
		trial.TrainingJobStatus, trial.ObjectiveStatus, trial.TrainingEndTime = types.TrainingJobStatusFailed, types.ObjectiveStatusFailed, &end
		trial.FailureReason = new("AlgorithmError: the container exited with 1" + echo(definition.Environment))
	default:
		trial.TrainingJobStatus, trial.ObjectiveStatus, trial.TrainingEndTime = types.TrainingJobStatusCompleted, types.ObjectiveStatusSucceeded, &end
		objective := j.objective(definition)
		trial.FinalHyperParameterTuningJobObjectiveMetric = &types.FinalHyperParameterTuningJobObjectiveMetric{
			MetricName: objective.MetricName, Type: objective.Type, Value: new(float32(5000+random.IntN(5000)) / 10000),
		}
		if index == 0 && strings.HasSuffix(aws.ToString(definition.AlgorithmSpecification.TrainingImage), ":diverges") {
			trial.FinalHyperParameterTuningJobObjectiveMetric.Value = new(float32(math.NaN()))
		}
	}
	return trial
}

// echo imitates a container that writes its environment to /opt/ml/output/failure, which SageMaker returns as the failure reason.
func echo(environment map[string]string) string {
	if len(environment) == 0 {
		return ""
	}
	return fmt.Sprint(" Environment: ", environment)
}

// describeTrial puts the artifact where the API reference of OutputDataConfig says.
func (r *region) describeTrial(in *sdk.DescribeTrainingJobInput) (*sdk.DescribeTrainingJobOutput, *Error) {
	// r.asOf is the time that reads see. It lags behind the clock in a stale read.
	for _, j := range r.jobs.all(r.asOf) {
		for i, trial := range j.trials(r.asOf) {
			if *trial.TrainingJobName != aws.ToString(in.TrainingJobName) {
				continue
			}
			out := &sdk.DescribeTrainingJobOutput{TrainingJobName: trial.TrainingJobName, TrainingJobStatus: trial.TrainingJobStatus}
			if end := trial.TrainingEndTime; end != nil {
				prefix := strings.TrimSuffix(*j.definitions()[i%len(j.definitions())].OutputDataConfig.S3OutputPath, "/")
				out.ModelArtifacts = &types.ModelArtifacts{S3ModelArtifacts: new(prefix + "/" + *trial.TrainingJobName + "/output/model.tar.gz")}
				out.BillableTimeInSeconds = new(int32(math.Ceil(end.Sub(*trial.TrainingStartTime).Seconds())))
			}
			return out, nil
		}
	}
	return nil, invalid("Requested resource not found.")
}

func sample(ranges *types.ParameterRanges, random *rand.Rand) map[string]string {
	within := func(least, most *string) float64 {
		low, _ := strconv.ParseFloat(aws.ToString(least), 64)
		high, _ := strconv.ParseFloat(aws.ToString(most), 64)
		return low + random.Float64()*(high-low)
	}
	values := map[string]string{}
	for _, r := range ranges.IntegerParameterRanges {
		values[aws.ToString(r.Name)] = strconv.FormatFloat(math.Round(within(r.MinValue, r.MaxValue)), 'f', 0, 64)
	}
	for _, r := range ranges.ContinuousParameterRanges {
		values[aws.ToString(r.Name)] = strconv.FormatFloat(within(r.MinValue, r.MaxValue), 'g', 4, 64)
	}
	for _, r := range ranges.CategoricalParameterRanges {
		values[aws.ToString(r.Name)] = r.Values[random.IntN(len(r.Values))]
	}
	for _, r := range ranges.AutoParameters {
		values[aws.ToString(r.Name)] = aws.ToString(r.ValueHint)
	}
	return values
}

// isBetter keeps a first result of NaN as the best. AWS does not document how it ranks NaN, so the emulator assumes the worst.
func isBetter(trial, best *types.HyperParameterTrainingJobSummary) bool {
	metric := trial.FinalHyperParameterTuningJobObjectiveMetric
	if metric == nil || best == nil {
		return metric != nil
	}
	if metric.Type == types.HyperParameterTuningJobObjectiveTypeMinimize {
		return *metric.Value < *best.FinalHyperParameterTuningJobObjectiveMetric.Value
	}
	return *metric.Value > *best.FinalHyperParameterTuningJobObjectiveMetric.Value
}
