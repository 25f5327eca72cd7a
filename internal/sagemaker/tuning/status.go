package tuning

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	inProgress = string(types.HyperParameterTuningJobStatusInProgress)
	completed  = string(types.HyperParameterTuningJobStatusCompleted)
	failed     = string(types.HyperParameterTuningJobStatusFailed)
	stopping   = string(types.HyperParameterTuningJobStatusStopping)
	stopped    = string(types.HyperParameterTuningJobStatusStopped)
	// Only the record of a finished job can be deleted.
	deleteFailed = string(types.HyperParameterTuningJobStatusDeleteFailed)
)

func isTerminal(status string) bool {
	return status == completed || status == failed || status == stopped || status == deleteFailed
}

// copyToStatus copies a job's description to the status.
func (r *syncer) copyToStatus(ctx context.Context, live *sdk.DescribeHyperParameterTuningJobOutput) error {
	// An error while reading trials must not delay a deletion.
	if !r.deleting {
		if err := r.recordBest(ctx, live); err != nil {
			return err
		}
	}
	status := r.status
	status.HyperParameterTuningJobStatus = string(live.HyperParameterTuningJobStatus)
	status.TrainingJobStatusCounters = counters(live.TrainingJobStatusCounters)
	// Additional is the status field for SageMaker's failure reason.
	status.Additional = readiness.Truncate(redactorOf(r.spec, live).Redact(aws.ToString(live.FailureReason)))
	if isTerminal(status.HyperParameterTuningJobStatus) {
		status.CompletionTime = cmp.Or(sagemaker.TimeOf(live.HyperParameterTuningEndTime), r.Now())
	}
	return nil
}

func counters(live *types.TrainingJobStatusCounters) *v1.TrainingJobStatusCounters {
	c := ptr.Deref(live, types.TrainingJobStatusCounters{})
	count := func(n *int32) int64 { return int64(aws.ToInt32(n)) }
	return &v1.TrainingJobStatusCounters{
		Completed: count(c.Completed), InProgress: count(c.InProgress), Stopped: count(c.Stopped),
		NonRetryableError: count(c.NonRetryableError), RetryableError: count(c.RetryableError),
		TotalError: count(c.NonRetryableError) + count(c.RetryableError),
	}
}

// redactorOf returns a Redactor for the failure reasons of a job and its trials.
func redactorOf(spec *v1.HyperparameterTuningJobSpec, live *sdk.DescribeHyperParameterTuningJobOutput) *lifecycle.Redactor {
	described := live.TrainingJobDefinitions
	if live.TrainingJobDefinition != nil {
		described = []types.HyperParameterTrainingJobDefinition{*live.TrainingJobDefinition}
	}
	redactor := &lifecycle.Redactor{}
	for i, definition := range spec.Definitions() {
		var environment map[string]string
		if i < len(described) {
			environment = described[i].Environment
		}
		redactor.Add(definition.Environment, environment)
	}
	return redactor
}

// trialSummary leaves out the failure reason, which may quote a Secret. A best trial has completed, and needs none.
func trialSummary(trial *types.HyperParameterTrainingJobSummary) *v1.TrainingJobSummary {
	if trial == nil {
		return nil
	}
	summary := &v1.TrainingJobSummary{
		TrainingJobName:           aws.ToString(trial.TrainingJobName),
		TrainingJobARN:            aws.ToString(trial.TrainingJobArn),
		TrainingJobDefinitionName: aws.ToString(trial.TrainingJobDefinitionName),
		TuningJobName:             aws.ToString(trial.TuningJobName),
		TrainingJobStatus:         string(trial.TrainingJobStatus),
		ObjectiveStatus:           string(trial.ObjectiveStatus),
		CreationTime:              sagemaker.TimeOf(trial.CreationTime),
		TrainingStartTime:         sagemaker.TimeOf(trial.TrainingStartTime),
		TrainingEndTime:           sagemaker.TimeOf(trial.TrainingEndTime),
		TunedHyperParameters:      sagemaker.PairsOf(trial.TunedHyperParameters),
	}
	if metric := trial.FinalHyperParameterTuningJobObjectiveMetric; metric != nil {
		result := &v1.ObjectiveMetric{MetricName: aws.ToString(metric.MetricName), Type: string(metric.Type)}
		if metric.Value != nil {
			result.Value = strconv.FormatFloat(float64(*metric.Value), 'g', -1, 32)
		}
		summary.FinalHyperParameterTuningJobObjectiveMetric = result
	}
	return summary
}

// stateOf returns a job's readiness. An unknown status counts as progress.
func stateOf(spec *v1.HyperparameterTuningJobSpec, status *v1.HyperparameterTuningJobStatus) readiness.State {
	c := ptr.Deref(status.TrainingJobStatusCounters, v1.TrainingJobStatusCounters{})
	state := readiness.State{
		Reason:  status.HyperParameterTuningJobStatus,
		Message: fmt.Sprintf("trials: %d completed, %d running, %d failed, %d stopped", c.Completed, c.InProgress, c.TotalError, c.Stopped),
	}
	if best := status.BestTrainingJob; best != nil && best.FinalHyperParameterTuningJobObjectiveMetric != nil {
		metric := best.FinalHyperParameterTuningJobObjectiveMetric
		state.Message += fmt.Sprintf("; best %s is %s", metric.MetricName, metric.Value)
	}
	switch state.Reason {
	case completed:
		state.Level = readiness.Ready
	case failed, deleteFailed:
		state.Level, state.Message = readiness.Stalled, cmp.Or(status.Additional, "SageMaker gives no reason")+" ("+state.Message+")"
	case stopped:
		if aws.ToBool(spec.Stop) {
			state.Level, state.Message = readiness.Ready, "the job was stopped by spec.stop ("+state.Message+")"
			break
		}
		state.Level, state.Message = readiness.Stalled, "the job was stopped in SageMaker ("+state.Message+")"
	}
	return state
}
