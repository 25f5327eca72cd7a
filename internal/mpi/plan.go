package mpi

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Plan lists the writes that make the children match a job's spec and stored status. They are applied in the order of the fields.
type Plan struct {
	Dependencies []Dependency
	// Delete and ForceDelete are applied even if a dependency fails. Every later step stops at the first error,
	// so that no worker takes a GPU if the launcher is rejected.
	Delete []client.Object
	// ForceDelete requires an uncached observation.
	ForceDelete []*corev1.Pod
	// Launcher, if set, is to be created. That requires an uncached observation, or there could be two.
	Launcher client.Object
	// KillRanks holds the workers in which Job.KillRanks must run. It requires an uncached observation, or it could kill new ranks.
	KillRanks []*corev1.Pod
	Edits     []Edit
	// Workers holds the indexes to create.
	Workers []int
	// Expired asks for the deletion of the MPIJob itself.
	Expired bool
	// RequeueAt, unless zero, is when to reconcile again even if nothing changes.
	RequeueAt time.Time
}

// Edit is a change to an observed object.
type Edit struct{ From, To client.Object }

// Plan compares the job with its children. Obsolete workers are from before a restart, or beyond the desired number.
// Orphans are launcher pods whose Job is gone. The launcher is not current if it is absent or is being replaced.
func (j Job) Plan(observed Observed, now time.Time) Plan {
	var plan Plan
	// The launcher is deleted first. Otherwise it could exit with 0 when its workers stop, and be taken for a success.
	if !j.Finished() && (!observed.launcher.current || j.suspended()) {
		plan.remove(observed.launcher.object)
	}
	for _, pod := range observed.obsolete {
		plan.remove(pod)
	}
	j.planForceDeletions(&plan, observed, now)
	if j.Finished() {
		j.planCleanup(&plan, observed, now)
		return plan
	}
	plan.Dependencies = j.dependencies(observed.workers)
	mayCreate := j.mayStart() && !j.inBackoff(now) && !j.waitsForOldPods(observed)
	j.planWorkers(&plan, observed, mayCreate, now)
	if j.mayStart() && len(observed.orphans) == 0 {
		j.planLauncher(&plan, observed, mayCreate)
	}
	j.planRequeue(&plan, observed, now)
	return plan
}

// PlanWhileTerminating keeps the launcher's Role limited to the job's own pods while a finalizer delays the job's deletion.
func (j Job) PlanWhileTerminating(observed Observed) Plan {
	if !j.execLaunch() {
		return Plan{}
	}
	role := j.execPermissions(observed.workers)[0]
	role.UpdateOnly = true
	return Plan{Dependencies: []Dependency{role}}
}

func (j Job) mayStart() bool { return !j.suspended() && !j.lacksExecClient() }

func (j Job) lacksExecClient() bool { return j.execLaunch() && j.Options.Image == "" }

// waitsForOldPods keeps a job that restarts all its pods from taking GPUs before every one of its pods can be created.
// Attempt.Workers counts how often all workers have been replaced.
func (j Job) waitsForOldPods(observed Observed) bool {
	if slices.ContainsFunc(observed.workers, func(pod *corev1.Pod) bool { return pod != nil }) || j.Status.Attempt.Workers == 0 {
		return false
	}
	l := observed.launcher
	return len(observed.obsolete)+len(observed.orphans) > 0 || l.object != nil && !l.current
}

func (j Job) planWorkers(plan *Plan, observed Observed, mayCreate bool, now time.Time) {
	namesInUse := sets.New(observed.obsolete.names(func(*corev1.Pod) bool { return true })...)
	l := observed.launcher
	oldLauncherGone := len(observed.orphans) == 0 && (l.object == nil || l.current)
	for index, pod := range observed.workers {
		switch end := j.workerTermination(observed, index, now); {
		case pod == nil:
			if mayCreate && !namesInUse.Has(j.workerName(index)) {
				plan.Workers = append(plan.Workers, index)
			}
		case j.suspended(), end != nil && j.isRecordedLoss(pod) && j.replacesWorker(end):
			plan.remove(pod)
		case end != nil:
		case j.mayHaveOldRanks(pod) && pod.Status.Phase == corev1.PodPending:
			edit(plan, pod, j.MarkRanksKilled)
		case j.mayHaveOldRanks(pod):
			if oldLauncherGone && !observed.Nodes.hasUnhealthyNode(pod) {
				plan.KillRanks = append(plan.KillRanks, pod)
			}
		case j.hasOldAttemptNumber(pod):
			edit(plan, pod, j.setRankAnnotations)
		}
	}
}

func (j Job) planLauncher(plan *Plan, observed Observed, mayCreate bool) {
	l, workersUpdated := observed.launcher, len(plan.Edits) == 0
	if mayCreate && l.object == nil && (!j.launcherWaitsForWorkers() || j.workersReady(observed)) {
		if j.barePodLauncher() {
			plan.Launcher = j.LauncherPod()
		} else {
			plan.Launcher = j.LauncherJob()
		}
	}
	if l.current && l.batch != nil {
		edit(plan, l.batch, func(job *batchv1.Job) {
			j.setLimits(job)
			// A Job without our labels is not watched.
			job.Labels = labels.Merge(job.Labels, j.PodLabels())
		})
	}
	if pod := l.live(); pod != nil {
		edit(plan, pod, func(pod *corev1.Pod) {
			if j.hasOldAttemptNumber(pod) {
				j.setRankAnnotations(pod)
			}
			// The workers connect back to the launcher by name, which resolves only once the pod has an address.
			if !l.allowedToStart() && pod.Status.PodIP != "" && workersUpdated && j.workersReady(observed) {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, workersReadyAnnotation, "true")
			}
		})
	}
}

func (j Job) planRequeue(plan *Plan, observed Observed, now time.Time) {
	if j.suspended() {
		return
	}
	if deadline, set := j.deadline(); set {
		plan.requeueBy(deadline)
	}
	if since := j.Status.LauncherBlockedSince; since != nil && j.Options.LauncherTimeout > 0 {
		plan.requeueBy(since.Add(j.Options.LauncherTimeout))
	}
	if since := j.Status.Recovery.PartiallyPlacedSince; since != nil {
		plan.requeueBy(since.Add(j.placementTimeout()))
	}
	if j.inBackoff(now) {
		plan.requeueBy(j.Status.Recovery.BackoffUntil.Time)
	}
	// Events are polled, less often the longer the child has been pending.
	if pending := j.NeedsEvents(observed); pending != nil {
		plan.requeueBy(now.Add(min(max(now.Sub(pending.GetCreationTimestamp().Time)/2, EventDelay), time.Minute)))
	}
}

func (j Job) planCleanup(plan *Plan, observed Observed, now time.Time) {
	policy := j.cleanPodPolicy()
	failure := condition.Find(j.Status.Conditions, v2beta1.JobFailed)
	if policy == v2beta1.CleanPodPolicyNone && failure != nil && failure.Reason == reasonNoLauncher {
		// No rank ran in these workers, so there is nothing to inspect.
		policy = v2beta1.CleanPodPolicyRunning
	}
	for _, pod := range observed.workers {
		if pod != nil && (policy == v2beta1.CleanPodPolicyAll || policy == v2beta1.CleanPodPolicyRunning && !isTerminal(pod)) {
			plan.remove(pod)
		}
	}
	if policy != v2beta1.CleanPodPolicyNone {
		plan.Dependencies = j.podGroup(false)
	}
	if j.execLaunch() {
		plan.Dependencies = append(plan.Dependencies, Dependency{Object: j.execRole()})
	}
	expired := func(seconds *int32) bool {
		if seconds == nil || j.Status.CompletionTime == nil {
			return false
		}
		at := j.Status.CompletionTime.Add(time.Duration(*seconds) * time.Second)
		if now.Before(at) {
			plan.requeueBy(at)
		}
		return !now.Before(at)
	}
	plan.Expired = expired(j.Spec.RunPolicy.DeleteAfterFinishedSeconds)

	switch l := observed.launcher; {
	case expired(j.Spec.RunPolicy.TTLSecondsAfterFinished), policy == v2beta1.CleanPodPolicyAll:
		plan.remove(l.object)
	case l.stopped():
	case l.batch != nil && l.current:
		// Suspending the Job deletes its running pod, and keeps the failed pods with their logs.
		edit(plan, l.batch, func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	default:
		plan.remove(l.object)
	}
}

func (p *Plan) remove(child client.Object) {
	if child != nil && child.GetDeletionTimestamp() == nil {
		p.Delete = append(p.Delete, child)
	}
}

func (p *Plan) requeueBy(at time.Time) {
	if p.RequeueAt.IsZero() || at.Before(p.RequeueAt) {
		p.RequeueAt = at
	}
}

func edit[T client.Object](plan *Plan, from T, change func(T)) {
	to := from.DeepCopyObject().(T)
	if change(to); !equality.Semantic.DeepEqual(from, to) {
		plan.Edits = append(plan.Edits, Edit{from, to})
	}
}
