package tuningjob

import (
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/columns"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var selectableFields = []genericregistry.Field[job]{
	columns.StateField(kinds.TuningJob),
	{Name: "spec.region", Value: region},
	{Name: "status.hyperParameterTuningJobStatus", Value: jobStatus},
}

// The columns before State match those of the SageMaker Operator for Kubernetes, in the same order.
var printerColumns = []genericregistry.Column[job]{
	{Name: "Status", Description: "SageMaker's status of the job.", Cell: jobStatus},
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
	columns.State(kinds.TuningJob),
	columns.Duration("The time from the job's start to its end, or to now.", state.TuningJobTimes),
	{Name: "Region", Wide: true, Description: "The AWS region.", Cell: region},
	{Name: "Objective", Wide: true, Description: "The result of the best trial.",
		Cell: func(j *job) string { return objective(best(j)) }},
	columns.Wide(columns.Ready(kinds.TuningJob)),
	columns.Wide(columns.Reason(kinds.TuningJob)),
	columns.Wide(columns.Message(kinds.TuningJob)),
}

func region(j *job) string    { return j.Spec.Region }
func jobStatus(j *job) string { return j.Status.HyperParameterTuningJobStatus }

func counter(name, description string, count func(*v1.TrainingJobStatusCounters) int64) genericregistry.Column[job] {
	return genericregistry.Column[job]{Name: name, Description: description, Cell: func(j *job) string {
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
