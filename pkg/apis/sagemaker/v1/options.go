package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// LeaderboardOptions are the query parameters of the subresource "trials", which ranks a tuning job's training jobs.
type LeaderboardOptions struct {
	metav1.TypeMeta `json:",inline"`
	// limit is the most trials to return. The default is 100.
	// +optional
	Limit int64 `json:"limit,omitempty"`
	// continue is metadata.continue of the page before.
	// +optional
	Continue string `json:"continue,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HyperparameterTuningJobLogOptions are the query parameters of a tuning job's subresource "log".
type HyperparameterTuningJobLogOptions struct {
	metav1.TypeMeta `json:",inline"`
	// trial is the name of one of the job's trials, or "best". The default is the newest that runs, or else the best, or
	// else the newest.
	// +optional
	Trial string `json:"trial,omitempty"`
	// follow keeps the stream open until the trial has ended.
	// +optional
	Follow bool `json:"follow,omitempty"`
	// sinceSeconds leaves out the lines that are older than this. It is at least 1, and excludes sinceTime.
	// +optional
	SinceSeconds *int64 `json:"sinceSeconds,omitempty"`
	// sinceTime leaves out the lines before this RFC 3339 time, such as 2026-01-02T15:04:05Z.
	// +optional
	SinceTime string `json:"sinceTime,omitempty"`
	// tailLines starts this many of CloudWatch's events before the end. The default is the whole log.
	// +optional
	TailLines *int64 `json:"tailLines,omitempty"`
	// limitBytes ends the stream after this many bytes, even within a line. It is at least 1.
	// +optional
	LimitBytes *int64 `json:"limitBytes,omitempty"`
	// timestamps starts each line with its RFC 3339 time.
	// +optional
	Timestamps bool `json:"timestamps,omitempty"`
	// prefix starts each line with [STREAM], the name of its log stream, which tells the instances apart.
	// +optional
	Prefix bool `json:"prefix,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostingDeploymentLogOptions are the query parameters of a deployment's subresource "log".
type HostingDeploymentLogOptions struct {
	metav1.TypeMeta `json:",inline"`
	// variant is the name of a production or shadow variant. The default is all of them.
	// +optional
	Variant string `json:"variant,omitempty"`
	// follow keeps the stream open until the endpoint is deleted.
	// +optional
	Follow bool `json:"follow,omitempty"`
	// sinceSeconds leaves out the lines that are older than this. It is at least 1, and excludes sinceTime.
	// +optional
	SinceSeconds *int64 `json:"sinceSeconds,omitempty"`
	// sinceTime leaves out the lines before this RFC 3339 time, such as 2026-01-02T15:04:05Z.
	// +optional
	SinceTime string `json:"sinceTime,omitempty"`
	// tailLines starts this many of CloudWatch's events before the end. The default is the whole log.
	// +optional
	TailLines *int64 `json:"tailLines,omitempty"`
	// limitBytes ends the stream after this many bytes, even within a line. It is at least 1.
	// +optional
	LimitBytes *int64 `json:"limitBytes,omitempty"`
	// timestamps starts each line with its RFC 3339 time.
	// +optional
	Timestamps bool `json:"timestamps,omitempty"`
	// prefix starts each line with [STREAM], the name of its log stream, which tells the instances apart.
	// +optional
	Prefix bool `json:"prefix,omitempty"`
}
