package statustree

import (
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// TuningJob adds the counts of trials (training jobs) and the best trial to a tuning job's tree.
func TuningJob(tree *Tree, job *v1.HyperparameterTuningJob, _ []Child) {
	status := &job.Status
	if status.HyperParameterTuningJobARN == "" {
		return
	}
	counts := ptr.Deref(status.TrainingJobStatusCounters, v1.TrainingJobStatusCounters{})
	tree.Detail = fmt.Sprint(counts.Completed + counts.TotalError + counts.Stopped)
	if config := job.Spec.HyperParameterTuningJobConfig; config != nil && config.ResourceLimits != nil && config.ResourceLimits.MaxNumberOfTrainingJobs != nil {
		tree.Detail += fmt.Sprintf("/%d", *config.ResourceLimits.MaxNumberOfTrainingJobs)
	}
	tree.Detail += " trials done"

	tuningJob := sageMakerNode("tuning job "+status.SageMakerHyperParameterTuningJobName, status.HyperParameterTuningJobStatus, job.Spec.Region)
	tuningJob.Children = []Node{{Name: "trials", Detail: fmt.Sprintf("%d completed, %d running, %d failed, %d stopped",
		counts.Completed, counts.InProgress, counts.TotalError, counts.Stopped)}}
	if best := status.BestTrainingJob; best != nil {
		tuningJob.Children = append(tuningJob.Children, trialNode("best trial", best))
	}
	// The parents are the earlier tuning jobs that a warm start builds on.
	if best := status.OverallBestTrainingJob; best != nil {
		tuningJob.Children = append(tuningJob.Children, trialNode("best with parents", best))
	}
	tree.Children = []Node{tuningJob}
}

func trialNode(title string, trial *v1.TrainingJobSummary) Node {
	node := Node{Name: title, Detail: trial.TrainingJobName}
	if metric := trial.FinalHyperParameterTuningJobObjectiveMetric; metric != nil {
		node.Detail = joinNonEmpty(metric.MetricName+"="+metric.Value, trial.TrainingJobName)
	}
	var parameters []string
	for _, parameter := range trial.TunedHyperParameters {
		parameters = append(parameters, parameter.Name+"="+ptr.Deref(parameter.Value, ""))
	}
	if len(parameters) > 0 {
		node.Notes = []string{strings.Join(parameters, " ")}
	}
	return node
}
