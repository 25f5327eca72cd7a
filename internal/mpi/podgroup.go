package mpi

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	volcano                = "volcano"
	volcanoQueueAnnotation = "scheduling.volcano.sh/queue-name"
	// ownQueueAnnotation marks a PodGroup whose queue is the job's choice, and not the default that Volcano filled in.
	ownQueueAnnotation = "mlplane.io/queue-from-job"
)

func (j Job) joinGang(pod *corev1.Pod) {
	switch j.Options.GangScheduler {
	case "":
		return
	case volcano:
		pod.Annotations["scheduling.k8s.io/group-name"] = j.Name
	default:
		pod.Labels["scheduling.x-k8s.io/pod-group"] = j.Name
	}
	pod.Spec.SchedulerName = j.Options.GangScheduler
}

// podGroup returns the job's PodGroup, or nothing without gang scheduling.
// It is unstructured so that the two schedulers' modules stay out of the build.
func (j Job) podGroup(wanted bool) []Part {
	if j.Options.GangScheduler == "" {
		return nil
	}
	group, meta := &unstructured.Unstructured{}, j.childMeta(j.Name)
	group.SetAPIVersion("scheduling.x-k8s.io/v1alpha1")
	if j.Options.GangScheduler == volcano {
		group.SetAPIVersion("scheduling.volcano.sh/v1beta1")
	}
	group.SetKind("PodGroup")
	group.SetNamespace(meta.Namespace)
	group.SetName(meta.Name)
	group.SetLabels(meta.Labels)
	group.SetOwnerReferences(meta.OwnerReferences)
	if !wanted {
		return []Part{{Object: group}}
	}
	return []Part{{group, func() error {
		stored, _ := group.Object["spec"].(map[string]any)
		spec := j.podGroupSpec(stored)
		group.Object["spec"] = spec
		if j.Options.GangScheduler == volcano {
			j.setQueue(group, spec)
		}
		return nil
	}}}
}

// podGroupSpec lays the job's settings over the stored spec, keeping what the scheduler has filled in.
func (j Job) podGroupSpec(stored map[string]any) map[string]any {
	policy := j.schedulingPolicy()
	launchers, workers := j.gangMembers()
	resources := policy.MinResources
	if len(resources) == 0 {
		resources = corev1.ResourceList{}
		addRequests(resources, j.Spec.MPIReplicaSpecs.Launcher, launchers)
		addRequests(resources, j.Spec.MPIReplicaSpecs.Worker, workers)
	}
	amounts := map[string]any{}
	for name, amount := range resources {
		amounts[string(name)] = amount.String()
	}
	spec := map[string]any{}
	maps.Copy(spec, stored)
	set := func(name string, value any, present bool) {
		if delete(spec, name); present {
			spec[name] = value
		}
	}
	set("minMember", launchers+workers, launchers+workers > 0)
	set("minResources", amounts, len(amounts) > 0)
	if j.Options.GangScheduler != volcano {
		spec["scheduleTimeoutSeconds"] = int64(ptr.Deref(policy.ScheduleTimeoutSeconds, 0))
		return spec
	}
	class := cmp.Or(policy.PriorityClass, j.Spec.MPIReplicaSpecs.Launcher.Template.Spec.PriorityClassName)
	if worker := j.Spec.MPIReplicaSpecs.Worker; worker != nil {
		class = cmp.Or(class, worker.Template.Spec.PriorityClassName)
	}
	set("priorityClassName", class, class != "")
	return spec
}

func (j Job) setQueue(group metav1.Object, spec map[string]any) {
	annotations := group.GetAnnotations()
	if queue := cmp.Or(j.schedulingPolicy().Queue, j.Annotations[volcanoQueueAnnotation]); queue != "" {
		spec["queue"] = queue
		group.SetAnnotations(labels.Merge(annotations, labels.Set{ownQueueAnnotation: "true"}))
	} else if annotations[ownQueueAnnotation] != "" {
		delete(spec, "queue")
		delete(annotations, ownQueueAnnotation)
		group.SetAnnotations(annotations)
	}
}

// gangMembers counts the pods that must be placed together. A launcher that is created
// only after the workers are ready cannot be one of them.
func (j Job) gangMembers() (launchers, workers int64) {
	all := int64(j.Workers())
	least := int64(ptr.Deref(j.schedulingPolicy().MinAvailable, int32(all+1)))
	if least == 0 || j.launcherWaitsForWorkers() && all > 0 {
		return 0, min(least, all)
	}
	return 1, min(least-1, all)
}

func addRequests(total corev1.ResourceList, role *v2beta1.ReplicaSpec, pods int64) {
	if pods == 0 {
		return
	}
	for _, container := range role.Template.Spec.Containers {
		// A limit stands for a request that is missing.
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		for name, amount := range requests.DeepCopy() {
			amount.Mul(pods)
			amount.Add(total[name])
			total[name] = amount
		}
	}
}
