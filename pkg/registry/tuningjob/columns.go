package tuningjob

import (
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/readiness"
	"github.com/mlplane/mlplane/internal/store"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var columns = []store.Column[job]{
	{Name: "Status", Description: "SageMaker's status of the job.",
		Cell: func(j *job) string { return j.Status.HyperParameterTuningJobStatus }},
	{Name: "Creation-Time", Description: "When the object was created.",
		Cell: func(j *job) string { return j.CreationTimestamp.UTC().Format(time.RFC3339) }},
	counter("Completed", "Trials that ran to their end.", func(c *v1.TrainingJobStatusCounters) int64 { return c.Completed }),
	counter("InProgress", "Trials that are running.", func(c *v1.TrainingJobStatusCounters) int64 { return c.InProgress }),
	counter("Errors", "Trials that failed.", func(c *v1.TrainingJobStatusCounters) int64 { return c.TotalError }),
	counter("Stopped", "Trials that were ended early.", func(c *v1.TrainingJobStatusCounters) int64 { return c.Stopped }),
	{Name: "Best-Training-Job", Description: "The best trial so far.",
		Cell: func(j *job) string { return best(j).TrainingJobName }},
	{Name: "Sagemaker-Job-Name", Description: "The job's name in SageMaker.",
		Cell: func(j *job) string { return j.Status.SageMakerHyperParameterTuningJobName }},
	{Name: "Objective", Wide: true, Description: "The result of the best trial.",
		Cell: func(j *job) string { return objective(best(j)) }},
	{Name: "Message", Wide: true, Description: "The message of the Ready condition.",
		Cell: func(j *job) string {
			_, message := readiness.Summary(j.Status.Conditions)
			return message
		}},
}

func counter(name, description string, count func(*v1.TrainingJobStatusCounters) int64) store.Column[job] {
	return store.Column[job]{Name: name, Description: description, Cell: func(j *job) string {
		if j.Status.TrainingJobStatusCounters == nil {
			return ""
		}
		return strconv.FormatInt(count(j.Status.TrainingJobStatusCounters), 10)
	}}
}

func best(j *job) v1.TrainingJobSummary {
	return ptr.Deref(j.Status.BestTrainingJob, v1.TrainingJobSummary{})
}

func objective(trial v1.TrainingJobSummary) string {
	return ptr.Deref(trial.FinalHyperParameterTuningJobObjectiveMetric, v1.ObjectiveMetric{}).Value
}
