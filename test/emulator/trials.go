package emulator

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// size is the number of trials. A job that gives none runs its grid.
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

// start is when a trial begins: they run in waves of one step.
func (j *job) start(index int) time.Time {
	wave := index / int(*j.HyperParameterTuningJobConfig.ResourceLimits.MaxParallelTrainingJobs)
	return j.created.Add(time.Duration(wave) * j.step)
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

// trial makes its parameters and result up, the same each time.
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
		trial.FailureReason = new("AlgorithmError: the container exited with 1")
	default:
		trial.TrainingJobStatus, trial.ObjectiveStatus, trial.TrainingEndTime = types.TrainingJobStatusCompleted, types.ObjectiveStatusSucceeded, &end
		objective := j.objective(definition)
		trial.FinalHyperParameterTuningJobObjectiveMetric = &types.FinalHyperParameterTuningJobObjectiveMetric{
			MetricName: objective.MetricName, Type: objective.Type, Value: new(float32(5000+random.IntN(5000)) / 10000),
		}
	}
	return trial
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
