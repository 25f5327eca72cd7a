package v2beta1

import corev1 "k8s.io/api/core/v1"

// The values of runPolicy.managedBy.
const (
	// ManagedByMPIOperator is the built-in controller.
	ManagedByMPIOperator = "kubeflow.org/mpi-operator"
	// ManagedByMultiKueue is MultiKueue, which runs the job in another cluster.
	ManagedByMultiKueue = "kueue.x-k8s.io/multikueue"
)

// RunPolicy governs the life of a job.
type RunPolicy struct {
	// cleanPodPolicy says which pods are deleted when the job has finished. Defaults to None.
	// +optional
	CleanPodPolicy *CleanPodPolicy `json:"cleanPodPolicy,omitempty" protobuf:"bytes,1,opt,name=cleanPodPolicy,casttype=CleanPodPolicy"`
	// ttlSecondsAfterFinished is how long the launcher, and so its log, is kept once the job has finished.
	// The MPIJob stays. At least 0. By default the launcher is kept.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty" protobuf:"varint,2,opt,name=ttlSecondsAfterFinished"`
	// deleteAfterFinishedSeconds is how long the MPIJob itself is kept once it has finished.
	// It is then deleted with all that it owns. At least 0. By default it is kept.
	// +optional
	DeleteAfterFinishedSeconds *int32 `json:"deleteAfterFinishedSeconds,omitempty" protobuf:"varint,3,opt,name=deleteAfterFinishedSeconds"`
	// activeDeadlineSeconds is how long after status.startTime the job fails if it has not finished.
	// Waiting for workers counts; a resume starts the clock anew. At least 0. By default there is no deadline.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty" protobuf:"varint,4,opt,name=activeDeadlineSeconds"`
	// backoffLimit is the number of retries before the job fails. At least 0. Defaults to 6,
	// but to 0 for a launcher of kind Pod that is never restarted and has no failurePolicy.
	// +optional
	BackoffLimit *int32 `json:"backoffLimit,omitempty" protobuf:"varint,5,opt,name=backoffLimit"`
	// failurePolicy recovers from the loss of a worker. Without it, an evicted worker fails the job,
	// a deleted one is created again, and one that fails is left as it is while the launcher carries on.
	// With it, no container is restarted in its pod: the policy takes the place of both roles' restartPolicy.
	// +optional
	FailurePolicy *FailurePolicy `json:"failurePolicy,omitempty" protobuf:"bytes,6,opt,name=failurePolicy"`
	// schedulingPolicy shapes the job's PodGroup, on a server with gang scheduling.
	// +optional
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty" protobuf:"bytes,7,opt,name=schedulingPolicy"`
	// suspend, while true, removes the job's pods. Setting it to false starts the job afresh. Defaults to false.
	// +optional
	Suspend *bool `json:"suspend,omitempty" protobuf:"varint,8,opt,name=suspend"`
	// managedBy names who runs the job: kubeflow.org/mpi-operator (this server, the default) or
	// kueue.x-k8s.io/multikueue, in which case this server creates nothing and leaves the status alone. Immutable.
	// +optional
	ManagedBy *string `json:"managedBy,omitempty" protobuf:"bytes,9,opt,name=managedBy"`
}

// CleanPodPolicy says which pods are deleted when a job has finished.
// +enum
type CleanPodPolicy string

const (
	// CleanPodPolicyNone deletes none, so workers keep running and keep their resources.
	CleanPodPolicyNone CleanPodPolicy = "None"
	// CleanPodPolicyRunning deletes the workers that have not ended.
	CleanPodPolicyRunning CleanPodPolicy = "Running"
	// CleanPodPolicyAll deletes all workers and the launcher, with its log.
	CleanPodPolicyAll CleanPodPolicy = "All"
)

// FailurePolicy says how a job recovers. Each recovery uses one retry of backoffLimit.
type FailurePolicy struct {
	// action is what happens when a worker fails, is evicted or is deleted.
	// +required
	Action FailureAction `json:"action" protobuf:"bytes,1,opt,name=action,casttype=FailureAction"`
	// countDisruptions makes evictions, preemptions and deletions use up retries too. Defaults to false.
	// +optional
	CountDisruptions bool `json:"countDisruptions,omitempty" protobuf:"varint,2,opt,name=countDisruptions"`
}

// FailureAction is a way to recover from the loss of a worker.
// +enum
type FailureAction string

const (
	// FailureActionRestartGang replaces every pod, also when it is the launcher that fails.
	FailureActionRestartGang FailureAction = "RestartGang"
	// FailureActionReplaceWorker replaces the lost worker and leaves the launcher running. It suits elastic programs.
	FailureActionReplaceWorker FailureAction = "ReplaceWorker"
)

// SchedulingPolicy shapes a PodGroup of Volcano or scheduler-plugins.
type SchedulingPolicy struct {
	// minAvailable is the number of pods, the launcher included, that must be placed together.
	// Under AtStartup and the failure action ReplaceWorker, the launcher's command waits for only that many.
	// At least 0. Defaults to all pods.
	// +optional
	MinAvailable *int32 `json:"minAvailable,omitempty" protobuf:"varint,1,opt,name=minAvailable"`
	// queue is the Volcano queue. Defaults to the job's annotation scheduling.volcano.sh/queue-name.
	// +optional
	Queue string `json:"queue,omitempty" protobuf:"bytes,2,opt,name=queue"`
	// minResources is what must be free before any pod is placed. Defaults to the requests of minAvailable pods.
	// +optional
	MinResources corev1.ResourceList `json:"minResources,omitempty" protobuf:"bytes,3,rep,name=minResources,casttype=k8s.io/api/core/v1.ResourceList,castkey=k8s.io/api/core/v1.ResourceName"`
	// priorityClass is the PriorityClass of the Volcano PodGroup. Defaults to the launcher's, then the workers'.
	// +optional
	PriorityClass string `json:"priorityClass,omitempty" protobuf:"bytes,4,opt,name=priorityClass"`
	// scheduleTimeoutSeconds is how long scheduler-plugins holds placed pods while it waits for the rest.
	// At least 0. Defaults to 0, which leaves it to the scheduler.
	// +optional
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty" protobuf:"varint,5,opt,name=scheduleTimeoutSeconds"`
}
