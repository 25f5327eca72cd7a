package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HyperparameterTuningJob runs one SageMaker tuning job, which runs training jobs (trials) to find the best hyperparameters.
// It runs once, and is Ready when it has completed or spec.stop has stopped it.
type HyperparameterTuningJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// spec is what should exist in SageMaker.
	// +required
	Spec HyperparameterTuningJobSpec `json:"spec"`
	// status is what was last seen in SageMaker.
	// +optional
	Status HyperparameterTuningJobStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HyperparameterTuningJobList is a list of HyperparameterTuningJobs.
type HyperparameterTuningJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the objects.
	Items []HyperparameterTuningJob `json:"items"`
}

// HyperparameterTuningJobSpec describes the tuning job. Once it has started, only stop, tags, deletionPolicy and
// adoptExisting can change.
type HyperparameterTuningJobSpec struct {
	CommonSpec `json:",inline"`
	// hyperParameterTuningJobName is the name in SageMaker: up to 32 letters, digits and inner hyphens. The default is the
	// object's UID without hyphens. It cannot be changed once the job has been requested.
	// +optional
	HyperParameterTuningJobName string `json:"hyperParameterTuningJobName,omitempty"`
	// hyperParameterTuningJobConfig holds the strategy, the objective, the ranges and the limits.
	// +required
	HyperParameterTuningJobConfig *HyperParameterTuningJobConfig `json:"hyperParameterTuningJobConfig,omitempty"`
	// trainingJobDefinition describes each trial. Give this or trainingJobDefinitions.
	// +optional
	TrainingJobDefinition *TrainingJobDefinition `json:"trainingJobDefinition,omitempty"`
	// trainingJobDefinitions are 1 to 10 kinds of trial to compare, each with its own definitionName, tuningObjective and
	// hyperParameterRanges.
	// +optional
	// +listType=atomic
	TrainingJobDefinitions []TrainingJobDefinition `json:"trainingJobDefinitions,omitzero"`
	// warmStartConfig builds on earlier tuning jobs. This job waits until they have finished.
	// +optional
	WarmStartConfig *WarmStartConfig `json:"warmStartConfig,omitempty"`
	// autotune lets SageMaker choose the ranges of autoParameters.
	// +optional
	Autotune *Autotune `json:"autotune,omitempty"`
	// stop stops the job, and keeps the object with its trials and best model. SageMaker cannot resume a job, so it
	// cannot be unset once the job has started. A job that has not started stays that way while it is true. The default is false.
	// +optional
	Stop *bool `json:"stop,omitempty"`
}

// HyperParameterTuningJobConfig holds the settings of a tuning job.
type HyperParameterTuningJobConfig struct {
	// strategy picks the next trial: Bayesian, Random, Hyperband or Grid. Grid takes only categorical ranges.
	// +required
	Strategy string `json:"strategy"`
	// strategyConfig holds the settings of the Hyperband strategy.
	// +optional
	StrategyConfig *StrategyConfig `json:"strategyConfig,omitempty"`
	// hyperParameterTuningJobObjective is the metric to optimize. A trainingJobDefinition needs it.
	// +optional
	HyperParameterTuningJobObjective *Objective `json:"hyperParameterTuningJobObjective,omitempty"`
	// resourceLimits caps the trials and the time.
	// +required
	ResourceLimits *ResourceLimits `json:"resourceLimits,omitempty"`
	// parameterRanges are the hyperparameters to tune. A trainingJobDefinition needs them.
	// +optional
	ParameterRanges *ParameterRanges `json:"parameterRanges,omitempty"`
	// trainingJobEarlyStoppingType is Auto to stop unpromising trials, or Off, the default. Hyperband needs Off.
	// +optional
	TrainingJobEarlyStoppingType string `json:"trainingJobEarlyStoppingType,omitempty"`
	// tuningJobCompletionCriteria end the job before its limits.
	// +optional
	TuningJobCompletionCriteria *CompletionCriteria `json:"tuningJobCompletionCriteria,omitempty"`
	// randomSeed makes the choice of hyperparameters repeatable. It is 0 or more.
	// +optional
	RandomSeed *int32 `json:"randomSeed,omitempty"`
}

// StrategyConfig holds the settings of a strategy.
type StrategyConfig struct {
	// hyperbandStrategyConfig bounds what one trial may use. It needs the strategy Hyperband.
	// +optional
	HyperbandStrategyConfig *HyperbandStrategyConfig `json:"hyperbandStrategyConfig,omitempty"`
}

// HyperbandStrategyConfig bounds the resource, such as epochs, of one trial.
type HyperbandStrategyConfig struct {
	// minResource is what a trial uses before it may be stopped. It is at least 1.
	// +optional
	MinResource *int32 `json:"minResource,omitempty"`
	// maxResource is the most that a trial uses. It is from minResource to 20000, and required unless a static
	// hyperparameter such as epochs gives it.
	// +optional
	MaxResource *int32 `json:"maxResource,omitempty"`
}

// Objective is a metric and its direction.
type Objective struct {
	// type is Maximize or Minimize.
	// +required
	Type string `json:"type"`
	// metricName is a metric of the built-in algorithm, or one of metricDefinitions. At most 255 characters.
	// +required
	MetricName string `json:"metricName"`
}

// ResourceLimits caps what a tuning job spends.
type ResourceLimits struct {
	// maxNumberOfTrainingJobs is the number of trials, at least 1. It is required, except with autotune and with Grid,
	// where it can only be the number of combinations.
	// +optional
	MaxNumberOfTrainingJobs *int64 `json:"maxNumberOfTrainingJobs,omitempty"`
	// maxParallelTrainingJobs is the number of trials that run at once, from 1 to maxNumberOfTrainingJobs.
	// +required
	MaxParallelTrainingJobs *int64 `json:"maxParallelTrainingJobs,omitempty"`
	// maxRuntimeInSeconds caps the whole tuning job, from 120 to 15768000.
	// +optional
	MaxRuntimeInSeconds *int32 `json:"maxRuntimeInSeconds,omitempty"`
}

// CompletionCriteria end a tuning job when any one of them is met.
type CompletionCriteria struct {
	// targetObjectiveMetricValue is the objective that is good enough, as a quoted number such as "0.95".
	// +optional
	TargetObjectiveMetricValue string `json:"targetObjectiveMetricValue,omitempty"`
	// bestObjectiveNotImproving ends a job that has stopped improving.
	// +optional
	BestObjectiveNotImproving *BestObjectiveNotImproving `json:"bestObjectiveNotImproving,omitempty"`
	// convergenceDetected ends a job that SageMaker judges to have converged.
	// +optional
	ConvergenceDetected *ConvergenceDetected `json:"convergenceDetected,omitempty"`
}

// BestObjectiveNotImproving limits the trials that bring no improvement.
type BestObjectiveNotImproving struct {
	// maxNumberOfTrainingJobsNotImproving is how many trials may fail to improve on the best. It is at least 3.
	// +optional
	MaxNumberOfTrainingJobsNotImproving *int32 `json:"maxNumberOfTrainingJobsNotImproving,omitempty"`
}

// ConvergenceDetected switches convergence detection.
type ConvergenceDetected struct {
	// completeOnConvergence is Enabled or Disabled.
	// +optional
	CompleteOnConvergence string `json:"completeOnConvergence,omitempty"`
}

// ParameterRanges holds the hyperparameters to tune: 1 to 30 ranges in all, with unique names that are not static
// hyperparameters.
type ParameterRanges struct {
	// integerParameterRanges are ranges of whole numbers.
	// +optional
	// +listType=atomic
	IntegerParameterRanges []NumericParameterRange `json:"integerParameterRanges,omitzero"`
	// continuousParameterRanges are ranges of real numbers.
	// +optional
	// +listType=atomic
	ContinuousParameterRanges []NumericParameterRange `json:"continuousParameterRanges,omitzero"`
	// categoricalParameterRanges are lists of choices.
	// +optional
	// +listType=atomic
	CategoricalParameterRanges []CategoricalParameterRange `json:"categoricalParameterRanges,omitzero"`
	// autoParameters are up to 100 hyperparameters whose ranges SageMaker chooses. They need spec.autotune.
	// +optional
	// +listType=atomic
	AutoParameters []AutoParameter `json:"autoParameters,omitzero"`
}

// NumericParameterRange is an interval of values to try, with both ends included.
type NumericParameterRange struct {
	// name is the hyperparameter, at most 256 characters.
	// +required
	Name string `json:"name"`
	// minValue is the lower bound, as a quoted number such as "1" or "1e-5".
	// +required
	MinValue string `json:"minValue"`
	// maxValue is the upper bound, as a quoted number. It is not below minValue.
	// +required
	MaxValue string `json:"maxValue"`
	// scalingType is Auto (the default), Linear, Logarithmic (above 0 only) or ReverseLogarithmic (continuous ranges
	// within 0 <= x < 1 only).
	// +optional
	ScalingType string `json:"scalingType,omitempty"`
}

// CategoricalParameterRange is a list of choices.
type CategoricalParameterRange struct {
	// name is the hyperparameter, at most 256 characters.
	// +required
	Name string `json:"name"`
	// values are 1 to 30 distinct choices of at most 256 characters. Quote numbers.
	// +required
	// +listType=atomic
	Values []string `json:"values,omitzero"`
}

// AutoParameter is a hyperparameter whose range SageMaker chooses.
type AutoParameter struct {
	// name is the hyperparameter, at most 256 characters.
	// +required
	Name string `json:"name"`
	// valueHint is a typical value, as text of at most 256 characters.
	// +required
	ValueHint string `json:"valueHint"`
}

// Autotune switches automatic configuration on.
type Autotune struct {
	// mode is Enabled.
	// +required
	Mode string `json:"mode"`
}

// WarmStartConfig names the tuning jobs to learn from.
type WarmStartConfig struct {
	// parentHyperParameterTuningJobs are 1 to 5 tuning jobs in the same account and region.
	// +required
	// +listType=atomic
	ParentHyperParameterTuningJobs []ParentTuningJob `json:"parentHyperParameterTuningJobs,omitzero"`
	// warmStartType is IdenticalDataAndAlgorithm or TransferLearning.
	// +required
	WarmStartType string `json:"warmStartType"`
}

// ParentTuningJob refers to an earlier tuning job.
type ParentTuningJob struct {
	// hyperParameterTuningJobName is the job's name in SageMaker, not the name of its object. It must be given.
	// +optional
	HyperParameterTuningJobName string `json:"hyperParameterTuningJobName,omitempty"`
}
