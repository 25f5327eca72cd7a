package tuning

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
