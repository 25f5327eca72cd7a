package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MPIJob runs an MPI program on a launcher and its workers. A job created as v1alpha2
// defaults to exec launch, with a launcher Job and workers that always restart.
type MPIJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name becomes part of host names: it starts with
	// a letter, has no dots, and has at most 54 characters (53 above 10 workers, 52 above 100).
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// spec describes the pods and how they are run.
	// +required
	Spec v2beta1.MPIJobSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is what the controller last observed.
	// +optional
	Status v2beta1.JobStatus `json:"status,omitempty,omitzero" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MPIJobList is a list of MPIJobs.
type MPIJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`
	// items are the jobs.
	Items []MPIJob `json:"items" protobuf:"bytes,2,rep,name=items"`
}
