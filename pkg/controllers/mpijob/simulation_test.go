package mpijob

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/validation"
)

// simulation is one job, with enough of the scheduler, the kubelets, the Job controller and the garbage collector to interleave them with failures.
type simulation struct {
	*fakeAPI
	options mpi.Options
	// The controller's in-memory state, which a crash resets.
	newJobs  *newJobs
	progress *progressPoller
	// requeueAfter is when the last reconcile asked for the next one, or for a read of the log.
	requeueAfter time.Duration

	// capacity is the number of workers that the scheduler can place.
	capacity int
	// stuck holds the pods whose deletion a finalizer blocks.
	stuck sets.Set[types.UID]
	// workFinished is set once a launcher's main container has exited with 0 without being interrupted.
	workFinished bool
	containers   fakeContainers
	logStore     fakeLogStore
}

func newSimulation(version string, workers int32, customize func(*v2beta1.MPIJobSpec)) *simulation {
	role := func(replicas int32) *v2beta1.ReplicaSpec {
		return &v2beta1.ReplicaSpec{Replicas: &replicas, Template: corev1.PodTemplateSpec{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "mpi:0"}}},
		}}
	}
	job := &v2beta1.MPIJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "demo"},
		Spec:       v2beta1.MPIJobSpec{MPIReplicaSpecs: v2beta1.ReplicaSpecs{Launcher: role(1), Worker: role(workers)}},
	}
	customize(&job.Spec)
	v2beta1.SetDefaults(&job.Spec)
	mpi.PrepareForCreate(job, version)
	w := &simulation{
		fakeAPI: &fakeAPI{live: map[string]objects{}, cached: map[string]objects{}, now: time.Unix(1e9, 0)},
		options: mpi.Options{Image: "mlplane", LauncherTimeout: 15 * time.Minute, NodeTimeout: time.Minute},
		newJobs: &newJobs{}, capacity: math.MaxInt, stuck: sets.New[types.UID](), logStore: fakeLogStore{quota: 1 << 30},
	}
	w.progress = w.newPoller()
	for i := range 8 {
		w.setNodeReady(fmt.Sprint("node-", i), corev1.ConditionTrue)
	}
	w.options.SetRunPolicyDefaults(job, nil)
	job.CreationTimestamp, job.Generation = metav1.NewTime(w.now), 1
	w.put(job)
	return w
}

func (w *simulation) job() mpi.Job { return mpi.Job{MPIJob: all[*v2beta1.MPIJob](w.fakeAPI)[0]} }

// edit does what the registry does, and so drops an edit that it would reject.
func (w *simulation) edit(change func(*v2beta1.MPIJobSpec)) {
	job, old := w.job().MPIJob, w.job().MPIJob
	change(&job.Spec)
	mpi.PrepareForUpdate(job, old, "v2beta1")
	if len(validation.ValidateMPIJobUpdate(job, old)) == 0 {
		job.Generation++
		w.put(job)
	}
}

// reconcile runs a new controller, which crashes after the given number of writes unless that is negative.
func (w *simulation) reconcile(writes int) error {
	w.writesLeft, w.requeueAfter = writes, 0
	r := &reconciler{
		options: w.options, now: func() time.Time { return w.now },
		recorder: &record.FakeRecorder{}, warnings: cache.NewExpiring(), newJobs: w.newJobs, progress: w.progress,
		jobs: w.fakeAPI, uncachedJobs: view{w.fakeAPI, false}, host: view{w.fakeAPI, true}, uncachedHost: view{w.fakeAPI, false},
		containers: &w.containers, savedLogs: &logRetention{store: &w.logStore},
	}
	result, err := r.Reconcile(klog.NewContext(context.Background(), logr.Discard()), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(w.job())})
	if w.wakeAfter(result.RequeueAfter); errors.Is(err, errCrashed) {
		w.newJobs, w.progress = &newJobs{since: w.now}, w.newPoller()
	}
	return err
}

func (w *simulation) wakeAfter(delay time.Duration) {
	if delay > 0 && (w.requeueAfter == 0 || delay < w.requeueAfter) {
		w.requeueAfter = delay
	}
}

// pollQueue turns each scheduled read of the log into a reconcile, which then makes the read.
type pollQueue struct {
	workqueue.TypedDelayingInterface[client.ObjectKey]
	simulation *simulation
}

func (q pollQueue) AddAfter(_ client.ObjectKey, delay time.Duration) { q.simulation.wakeAfter(delay) }

func (w *simulation) newPoller() *progressPoller {
	return &progressPoller{containers: &w.containers, now: func() time.Time { return w.now }, due: pollQueue{simulation: w}}
}

func (w *simulation) refreshAll() {
	for kind := range w.live {
		w.refresh(kind)
	}
}

func (w *simulation) pods(role string) []*corev1.Pod {
	return slices.DeleteFunc(all[*corev1.Pod](w.fakeAPI), func(pod *corev1.Pod) bool { return pod.Labels[v2beta1.JobRoleLabel] != role })
}

func isActive(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
}

// isAllowedToStart reports whether a launcher's init container has been told to stop waiting for the workers.
func isAllowedToStart(pod *corev1.Pod) bool { return pod.Annotations["mlplane.io/workers-ready"] != "" }

func (w *simulation) collectGarbage() {
	for _, pod := range w.pods("launcher") {
		owner := metav1.GetControllerOf(pod)
		if stored := w.live[owner.Kind][owner.Name]; stored == nil || stored.GetUID() != owner.UID {
			w.remove(pod)
		}
	}
}

func (w *simulation) runJobController() {
	for _, job := range all[*batchv1.Job](w.fakeAPI) {
		if len(job.Status.Conditions) > 0 {
			continue
		}
		pods := slices.DeleteFunc(w.pods("launcher"), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, job) })
		var failures int32
		var outcome batchv1.JobConditionType
		for _, pod := range pods {
			if failures += restarts(pod); pod.Status.Phase == corev1.PodFailed {
				failures++
			} else if pod.Status.Phase == corev1.PodSucceeded {
				outcome = batchv1.JobComplete
			}
		}
		if outcome == "" && failures > *job.Spec.BackoffLimit {
			outcome = batchv1.JobFailed
		}
		active := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isActive(pod) })
		switch stop := outcome != "" || ptr.Deref(job.Spec.Suspend, false); {
		case stop && len(active) > 0:
			w.remove(active[0])
		case !stop && len(active) == 0:
			w.createPodOf(job)
		}
		if outcome != "" {
			job.Status.Conditions = []batchv1.JobCondition{{Type: outcome, Status: corev1.ConditionTrue}}
			w.put(job)
		}
	}
}

func (w *simulation) createPodOf(job *batchv1.Job) {
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	pod.Name, pod.Annotations = fmt.Sprint(job.Name, "-", w.version), maps.Clone(pod.Annotations)
	pod.CreationTimestamp = metav1.Unix(int64(w.version), 0)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	w.put(pod)
}

// step lets every component act once, without failures.
func (w *simulation) step() error {
	w.refreshAll()
	err := w.reconcile(-1)
	w.collectGarbage()
	w.runJobController()
	for _, pod := range all[*corev1.Pod](w.fakeAPI) {
		w.advance(pod)
	}
	return err
}

// runFor takes steps for a period. While nothing changes, the clock skips to the reconcile that the controller has asked for.
func (w *simulation) runFor(period time.Duration, afterStep func()) error {
	for end, busySteps := w.now.Add(period), 0; busySteps < 200; busySteps++ {
		before := w.version
		if err := w.step(); err != nil {
			return err
		}
		switch afterStep(); {
		case before != w.version:
		case w.requeueAfter == 0 || w.now.Add(w.requeueAfter).After(end):
			w.now = end
			return nil
		default:
			w.now, busySteps = w.now.Add(w.requeueAfter), 0
		}
	}
	return errors.New("the controller keeps writing without waiting")
}
