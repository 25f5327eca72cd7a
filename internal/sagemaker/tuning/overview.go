package tuning

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/state"
	"github.com/mlplane/mlplane/pkg/apis/condition"
)

// Overview says in one word how a job is doing. One that was stopped in SageMaker has failed.
func Overview(j *job) state.Word {
	switch status := j.Status.HyperParameterTuningJobStatus; {
	case status == completed:
		return state.Succeeded
	case isFinal(status):
		return state.Failed
	case condition.IsTrue(j.Status.Conditions, condition.Stalled):
		return state.Broken
	case status == inProgress || status == stopping:
		return state.Running
	}
	return state.Waiting
}

// Span is when the job started and, if it has, ended. For a job that was taken over it starts with the object.
func Span(j *job) (start, end *metav1.Time) {
	if j.Status.HyperParameterTuningJobARN == "" {
		return nil, nil
	}
	if record := j.Status.AWS; record != nil {
		start = record.LastCreateTime
	}
	return cmp.Or(start, &j.CreationTimestamp), j.Status.CompletionTime
}
