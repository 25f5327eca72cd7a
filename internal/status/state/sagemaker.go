package state

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	sagemakerv1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// OfHostingDeployment returns a HostingDeployment's state.
func OfHostingDeployment(deployment *sagemakerv1.HostingDeployment) State {
	return FromConditions(deployment.Status.Conditions)
}

// OfTuningJob returns a tuning job's state. A job that was stopped by its spec is Suspended, and one that was stopped in SageMaker is Failed.
func OfTuningJob(job *sagemakerv1.HyperparameterTuningJob) State {
	switch status := job.Status.HyperParameterTuningJobStatus; {
	case status == "Completed":
		return Succeeded
	case job.Spec.Stop != nil && *job.Spec.Stop && (status == "Stopped" || !job.Status.MayHaveStarted()):
		return Suspended
	case status == "Failed" || status == "Stopped" || status == "DeleteFailed":
		return Failed
	case condition.IsTrue(job.Status.Conditions, condition.Stalled):
		return Broken
	case status == "InProgress" || status == "Stopping":
		return Running
	}
	return Waiting
}

// TuningJobTimes returns when a tuning job started and when it finished.
// The start of a job that already existed in SageMaker is the object's creation time.
func TuningJobTimes(job *sagemakerv1.HyperparameterTuningJob) (start, end *metav1.Time) {
	if job.Status.HyperParameterTuningJobARN == "" {
		return nil, nil
	}
	if aws := job.Status.AWS; aws != nil {
		start = aws.LastCreateTime
	}
	return cmp.Or(start, &job.CreationTimestamp), job.Status.CompletionTime
}
