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

// Observed is a job's pods and launcher, sorted by what they are to the job.
// It depends on status.attempt, so it is stale once that changes.
type Observed struct {
	workers gang
	// surplus holds the workers of an earlier attempt, or beyond the number wanted.
	surplus  []*corev1.Pod
	launcher launcher
	// strays are launcher pods that have not ended and whose Job is gone.
	strays []*corev1.Pod
	// Warning is the latest Warning Event of the object that Unexplained names.
	Warning string
}

// Observe sorts the pods that have the job's labels, and the Job of the launcher's name (or nil).
// Ownership goes by UID.
func (j Job) Observe(pods []corev1.Pod, batch *batchv1.Job) Observed {
	seen := Observed{workers: make(gang, j.Workers())}
	if batch != nil && metav1.IsControlledBy(batch, j) {
		seen.launcher.object, seen.launcher.batch = batch, batch
	}
	for i := range pods {
		pod := &pods[i]
		owned := metav1.IsControlledBy(pod, j)
		switch index, isWorker := j.workerIndex(pod.Name); {
		case owned && isWorker && index < len(seen.workers) && attemptOf(pod) == j.Status.Attempt.Workers:
			seen.workers[index] = pod
		case owned && isWorker:
			seen.surplus = append(seen.surplus, pod)
		case owned && pod.Name == j.LauncherName():
			seen.launcher.object, seen.launcher.pods = pod, []*corev1.Pod{pod}
		case seen.launcher.batch != nil && metav1.IsControlledBy(pod, batch):
			seen.launcher.pods = append(seen.launcher.pods, pod)
		case pod.Labels[v2beta1.JobRoleLabel] == roleLauncher && !hasEnded(pod):
			seen.strays = append(seen.strays, pod)
		}
	}
	newestFirst := func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(seen.launcher.pods, newestFirst)
	slices.SortFunc(seen.strays, newestFirst)
	object := seen.launcher.object
	seen.launcher.current = object != nil && object.GetDeletionTimestamp() == nil && attemptOf(object) == j.Status.Attempt.Launcher
	return seen
}

func (j Job) workerIndex(pod string) (int, bool) {
	digits, found := strings.CutPrefix(pod, j.Name+"-worker-")
	index, err := strconv.ParseUint(digits, 10, 31)
	return int(index), found && err == nil
}

// gang holds the present attempt's workers by index. A missing one is nil.
type gang []*corev1.Pod

func (g gang) names(test func(*corev1.Pod) bool) []string {
	var names []string
	for _, pod := range g {
		if pod != nil && test(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (g gang) count(test func(*corev1.Pod) bool) int { return len(g.names(test)) }

func (j Job) workersUp(seen Observed) bool { return seen.workers.count(isReady) >= j.quorum() }

// launcher is the Job or bare pod, and its pods with the newest first.
type launcher struct {
	object client.Object
	batch  *batchv1.Job
	pods   []*corev1.Pod
	// current is false if the launcher is absent, being deleted or of an earlier attempt.
	current bool
}

// live returns the current launcher's pod that is running or about to, or nil.
func (l launcher) live() *corev1.Pod {
	if i := slices.IndexFunc(l.pods, isLive); l.current && i >= 0 {
		return l.pods[i]
	}
	return nil
}

// released reports whether a live pod has been let past its gate.
func (l launcher) released() bool {
	pod := l.live()
	return pod != nil && (pod.Annotations[releasedAnnotation] != "" || pod.Status.Phase == corev1.PodRunning)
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

// succeeded also holds for a launcher of an earlier attempt that got there before its deletion.
// One that exits well on being told to stop has not done its work.
func (l launcher) succeeded() bool {
	return l.object != nil && l.object.GetDeletionTimestamp() == nil &&
		(l.condition(batchv1.JobComplete) != nil || slices.ContainsFunc(l.pods, inPhase(corev1.PodSucceeded)))
}

func (l launcher) failed() bool {
	if l.batch != nil {
		return l.condition(batchv1.JobFailed) != nil
	}
	return slices.ContainsFunc(l.pods, inPhase(corev1.PodFailed))
}

// inPhase leaves out pods that are being deleted.
func inPhase(phase corev1.PodPhase) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Status.Phase == phase && pod.DeletionTimestamp == nil }
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isLive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !hasEnded(pod) }

func isReady(pod *corev1.Pod) bool {
	return inPhase(corev1.PodRunning)(pod) && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// podCondition returns the zero value for a condition that the pod lacks.
func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
