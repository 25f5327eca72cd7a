package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HyperparameterTuningJobStatus is the progress of a tuning job and of its trials (training jobs).
type HyperparameterTuningJobStatus struct {
	CommonStatus `json:",inline"`
	// hyperParameterTuningJobStatus is SageMaker's status, such as InProgress, Completed, Failed, Stopping or Stopped.
	// Until there is one it is SynchronizingK8sJobWithSageMaker, or ReconcilingTuningJob during an error.
	// +optional
	HyperParameterTuningJobStatus string `json:"hyperParameterTuningJobStatus,omitempty"`
	// sageMakerHyperParameterTuningJobName is the job's name in SageMaker. Only the server can change it.
	// +optional
	SageMakerHyperParameterTuningJobName string `json:"sageMakerHyperParameterTuningJobName,omitempty"`
	// hyperParameterTuningJobArn is set once the job exists, after which it is never started again. Only the server can
	// change it.
	// +optional
	HyperParameterTuningJobARN string `json:"hyperParameterTuningJobArn,omitempty"`
	// completionTime is when the job completed, failed or stopped. Only the server can change it.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// trainingJobStatusCounters counts the trials by state.
	// +optional
	TrainingJobStatusCounters *TrainingJobStatusCounters `json:"trainingJobStatusCounters,omitempty"`
	// bestTrainingJob is the best completed trial with a finite objective so far.
	// +optional
	BestTrainingJob *TrainingJobSummary `json:"bestTrainingJob,omitempty"`
	// overallBestTrainingJob is the best trial of this job and of its warm-start parents.
	// +optional
	OverallBestTrainingJob *TrainingJobSummary `json:"overallBestTrainingJob,omitempty"`
}

// TrainingJobStatusCounters counts trials.
type TrainingJobStatusCounters struct {
	// completed trials ran to their end.
	// +optional
	Completed int64 `json:"completed"`
	// inProgress trials are running.
	// +optional
	InProgress int64 `json:"inProgress"`
	// nonRetryableError trials failed and cannot be retried.
	// +optional
	NonRetryableError int64 `json:"nonRetryableError"`
	// retryableError trials failed with an internal error of SageMaker.
	// +optional
	RetryableError int64 `json:"retryableError"`
	// totalError is the sum of nonRetryableError and retryableError.
	// +optional
	TotalError int64 `json:"totalError"`
	// stopped trials were ended early.
	// +optional
	Stopped int64 `json:"stopped"`
}

// TrainingJobSummary is one trial.
type TrainingJobSummary struct {
	// trainingJobName is the trial's name in SageMaker.
	// +optional
	TrainingJobName string `json:"trainingJobName,omitempty"`
	// trainingJobArn is the trial's ARN.
	// +optional
	TrainingJobARN string `json:"trainingJobArn,omitempty"`
	// trainingJobDefinitionName says which of several definitions it ran.
	// +optional
	TrainingJobDefinitionName string `json:"trainingJobDefinitionName,omitempty"`
	// tuningJobName is the tuning job that ran it.
	// +optional
	TuningJobName string `json:"tuningJobName,omitempty"`
	// trainingJobStatus is InProgress, Completed, Failed, Stopping or Stopped.
	// +optional
	TrainingJobStatus string `json:"trainingJobStatus,omitempty"`
	// objectiveStatus says whether it reported the objective: Succeeded, Pending or Failed.
	// +optional
	ObjectiveStatus string `json:"objectiveStatus,omitempty"`
	// failureReason says why it failed.
	// +optional
	FailureReason string `json:"failureReason,omitempty"`
	// creationTime is when it was created.
	// +optional
	CreationTime *metav1.Time `json:"creationTime,omitempty"`
	// trainingStartTime is when training began.
	// +optional
	TrainingStartTime *metav1.Time `json:"trainingStartTime,omitempty"`
	// trainingEndTime is when training ended.
	// +optional
	TrainingEndTime *metav1.Time `json:"trainingEndTime,omitempty"`
	// modelArtifact is the S3 location of the model that a completed trial produced.
	// +optional
	ModelArtifact string `json:"modelArtifact,omitempty"`
	// billableSeconds is the time that a finished trial is billed for, on each of its instances.
	// +optional
	BillableSeconds *int64 `json:"billableSeconds,omitempty"`
	// tunedHyperParameters are the values that it tried, sorted by name.
	// +optional
	// +listType=atomic
	TunedHyperParameters []KeyValuePair `json:"tunedHyperParameters,omitzero"`
	// finalHyperParameterTuningJobObjectiveMetric is its result.
	// +optional
	FinalHyperParameterTuningJobObjectiveMetric *ObjectiveMetric `json:"finalHyperParameterTuningJobObjectiveMetric,omitempty"`
}

// ObjectiveMetric is the result of a trial.
type ObjectiveMetric struct {
	// metricName is the objective's metric.
	// +optional
	MetricName string `json:"metricName,omitempty"`
	// type is Maximize or Minimize.
	// +optional
	Type string `json:"type,omitempty"`
	// value is the number, as text.
	// +optional
	Value string `json:"value,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Leaderboard is a page of a tuning job's trials, best first. It is served as the read-only subresource "trials".
type Leaderboard struct {
	metav1.TypeMeta `json:",inline"`
	// metadata holds the token for the next page, if there is one.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// trials are in order of objective. Those without a rank come last.
	// +required
	// +listType=atomic
	Trials []Trial `json:"trials,omitzero"`
}

// Trial is one line of a leaderboard.
type Trial struct {
	TrainingJobSummary `json:",inline"`
	// rank is 1 for the best trial. Only completed trials with a finite objective have a rank.
	// +optional
	Rank int32 `json:"rank,omitempty"`
	// durationSeconds is how long it trained, or has trained so far.
	// +optional
	DurationSeconds *int64 `json:"durationSeconds,omitempty"`
}
