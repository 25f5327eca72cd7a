package mpi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Observed is the state of a job's pods, its launcher and their nodes. An attempt is one run of the job, between two restarts.
type Observed struct {
	children
	Nodes    Nodes
	Progress Progress
	// Warning is the latest Warning Event of the object that NeedsEvents returns.
	Warning string
}

// children groups a job's pods. The grouping depends on status.attempt, so it is stale once that changes.
// Attempt.Workers and Attempt.Launcher are counters that increase whenever the pods of that role are to be replaced.
type children struct {
	// workers holds the current attempt's workers by index. A missing one is nil.
	workers podList
	// obsolete holds the workers of an earlier attempt, and those beyond the desired number.
	obsolete podList
	launcher launcher
	// orphans are the launcher pods that have not ended and whose Job is gone.
	orphans podList
	// foreignOwner is set if a Job that the MPIJob does not own has the launcher's name.
	foreignOwner bool
}

// Observe groups the pods that have the job's labels, and the Job that has the launcher's name (or nil). Ownership is by UID.
func (j Job) Observe(pods []corev1.Pod, batch *batchv1.Job) Observed {
	found := children{workers: make(podList, j.Workers())}
	if batch != nil && metav1.IsControlledBy(batch, j) {
		found.launcher.object, found.launcher.batch = batch, batch
	} else if batch != nil {
		found.foreignOwner = true
	}
	for i := range pods {
		pod := &pods[i]
		owned := metav1.IsControlledBy(pod, j)
		switch index, isWorker := j.workerIndex(pod.Name); {
		case owned && isWorker && index < len(found.workers) && attemptOf(pod) == j.Status.Attempt.Workers:
			found.workers[index] = pod
		case owned && isWorker:
			found.obsolete = append(found.obsolete, pod)
		case owned && pod.Name == j.LauncherName():
			found.launcher.object, found.launcher.pods = pod, podList{pod}
		case found.launcher.batch != nil && metav1.IsControlledBy(pod, batch):
			found.launcher.pods = append(found.launcher.pods, pod)
		case roleOf(pod) == v2beta1.RoleLauncher && !isTerminal(pod):
			found.orphans = append(found.orphans, pod)
		}
	}
	newestFirst := func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(found.launcher.pods, newestFirst)
	slices.SortFunc(found.orphans, newestFirst)
	slices.SortFunc(found.obsolete, func(a, b *corev1.Pod) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	object := found.launcher.object
	found.launcher.current = object != nil && object.GetDeletionTimestamp() == nil && attemptOf(object) == j.Status.Attempt.Launcher
	return Observed{children: found}
}

// Regroup updates the observation after a change to status.attempt.
func (o *Observed) Regroup(j Job, pods []corev1.Pod, batch *batchv1.Job) {
	o.children = j.Observe(pods, batch).children
}

// ownPods returns every pod that the job owns directly, through its launcher Job, or through an earlier one.
func (c children) ownPods() podList {
	orphans := slices.DeleteFunc(slices.Clone(c.orphans), func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return c.foreignOwner || owner == nil || owner.Kind != "Job" || owner.Name != pod.Labels[v2beta1.JobNameLabel]+launcherSuffix
	})
	return slices.DeleteFunc(slices.Concat(c.launcher.pods, orphans, c.workers, c.obsolete), func(pod *corev1.Pod) bool { return pod == nil })
}

// NodeNames returns the nodes of the job's pods, without duplicates.
func (c children) NodeNames() []string {
	var names []string
	for _, pod := range c.ownPods() {
		if pod.Spec.NodeName != "" {
			names = append(names, pod.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (j Job) workerIndex(pod string) (int, bool) {
	digits, found := strings.CutPrefix(pod, j.Name+"-worker-")
	index, err := strconv.ParseUint(digits, 10, 31)
	return int(index), found && err == nil
}

// podList may contain nil entries, which its methods skip.
type podList []*corev1.Pod

func (l podList) names(test func(*corev1.Pod) bool) []string {
	var names []string
	for _, pod := range l {
		if pod != nil && test(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (l podList) count(test func(*corev1.Pod) bool) int { return len(l.names(test)) }

func (j Job) readyWorkers(observed Observed) int {
	return observed.workers.count(func(pod *corev1.Pod) bool {
		return isReady(pod) && !j.mayHaveOldRanks(pod) && !observed.Nodes.hasUnhealthyNode(pod)
	})
}

func (j Job) workersReady(observed Observed) bool {
	return j.readyWorkers(observed) >= j.minReadyWorkers()
}

// launcher is the Job or bare pod, and its pods with the newest first.
type launcher struct {
	object client.Object
	batch  *batchv1.Job
	pods   podList
	// current is false if the launcher is absent, being deleted or of an earlier attempt.
	current bool
}

// live returns the current launcher's pod that is pending or running, or nil.
func (l launcher) live() *corev1.Pod {
	if i := slices.IndexFunc(l.pods, isLive); l.current && i >= 0 {
		return l.pods[i]
	}
	return nil
}

// allowedToStart reports whether a live pod's init container has been told to stop waiting for the workers.
func (l launcher) allowedToStart() bool {
	pod := l.live()
	return pod != nil && (pod.Annotations[workersReadyAnnotation] != "" || pod.Status.Phase == corev1.PodRunning)
}

func (l launcher) condition(kind batchv1.JobConditionType) *batchv1.JobCondition {
	if l.batch == nil {
		return nil
	}
	for i, c := range l.batch.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &l.batch.Status.Conditions[i]
		}
	}
	return nil
}

// stopped reports whether the launcher has no running pod and will start none.
func (l launcher) stopped() bool {
	if l.condition(batchv1.JobComplete) != nil || l.condition(batchv1.JobFailed) != nil {
		return true
	}
	return slices.ContainsFunc(l.pods, inPhase(corev1.PodSucceeded)) || l.batch == nil && slices.ContainsFunc(l.pods, isTerminal)
}
