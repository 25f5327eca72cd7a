package mpi

import (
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

// Plan is the writes that bring the children in line with a job's spec and stored status.
type Plan struct {
	// Parts are in order: each needs those before it. Delete is carried out whatever fails.
	Parts  []Part
	Delete []client.Object
	// Each of the rest needs all before it. So no worker takes a GPU for a launcher that is refused.
	Edits []Edit
	// Launcher, if set, is to be created. That must rest on a fresh observation, or there could be two.
	Launcher client.Object
	// Workers holds the indexes to create.
	Workers []int
	// Expired asks for the deletion of the MPIJob itself.
	Expired bool
	// Wake, unless zero, is when to look again even if nothing changes.
	Wake time.Time
}

// Edit is a change to an observed object.
type Edit struct{ From, To client.Object }

// Plan compares the job with its children.
func (j Job) Plan(seen Observed, now time.Time) Plan {
	var plan Plan
	namesTaken := sets.New[string]()
	for _, pod := range seen.surplus {
		plan.remove(pod)
		namesTaken.Insert(pod.Name)
	}
	if j.Finished() {
		j.planCleanUp(&plan, seen, now)
		return plan
	}
	plan.Parts = j.parts(seen.workers)
	if !seen.launcher.current || j.suspended() {
		plan.remove(seen.launcher.object)
	}
	for index, pod := range seen.workers {
		switch {
		case pod == nil:
			if j.mayStart() && !namesTaken.Has(j.workerName(index)) {
				plan.Workers = append(plan.Workers, index)
			}
		case j.suspended(), j.failureAction() != "" && j.isRecordedLoss(pod):
			plan.remove(pod)
		}
	}
	if j.mayStart() {
		j.planLauncher(&plan, seen)
	}
	j.planWake(&plan, seen, now)
	return plan
}

func (j Job) mayStart() bool { return !j.suspended() && !j.lacksExecClient() }

func (j Job) lacksExecClient() bool { return j.execLaunch() && j.Options.Image == "" }

func (j Job) planLauncher(plan *Plan, seen Observed) {
	l := seen.launcher
	if len(seen.strays) > 0 {
		return
	}
	if l.object == nil && (!j.launcherWaitsForWorkers() || j.workersUp(seen)) {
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
	// Once the pod has an address, its name resolves for the workers that call it back.
	if pod := l.live(); pod != nil && !l.released() && pod.Status.PodIP != "" && j.workersUp(seen) {
		edit(plan, pod, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, releasedAnnotation, "true") })
	}
}

func (j Job) planWake(plan *Plan, seen Observed, now time.Time) {
	if j.suspended() {
		return
	}
	if deadline, set := j.deadline(); set {
		plan.wakeBy(deadline)
	}
	if since := j.Status.LauncherBlockedSince; since != nil && j.Options.LauncherTimeout > 0 {
		plan.wakeBy(since.Add(j.Options.LauncherTimeout))
	}
	// Events are not watched. The longer the wait has been, the less often they are read.
	if stuck := j.Unexplained(seen); stuck != nil {
		plan.wakeBy(now.Add(min(max(now.Sub(stuck.GetCreationTimestamp().Time)/2, EventDelay), time.Minute)))
	}
}

func (j Job) planCleanUp(plan *Plan, seen Observed, now time.Time) {
	policy := j.cleanPodPolicy()
	failure := condition.Find(j.Status.Conditions, v2beta1.JobFailed)
	if policy == v2beta1.CleanPodPolicyNone && failure != nil && failure.Reason == reasonNoLauncher {
		// Nothing ran in these workers that anyone could inspect.
		policy = v2beta1.CleanPodPolicyRunning
	}
	for _, pod := range seen.workers {
		if pod != nil && (policy == v2beta1.CleanPodPolicyAll || policy == v2beta1.CleanPodPolicyRunning && !hasEnded(pod)) {
			plan.remove(pod)
		}
	}
	if policy != v2beta1.CleanPodPolicyNone {
		plan.Parts = j.podGroup(false)
	}
	if j.execLaunch() {
		plan.Parts = append(plan.Parts, Part{Object: j.execRole()})
	}
	expired := func(seconds *int32) bool {
		if seconds == nil || j.Status.CompletionTime == nil {
			return false
		}
		at := j.Status.CompletionTime.Add(time.Duration(*seconds) * time.Second)
		if now.Before(at) {
			plan.wakeBy(at)
		}
		return !now.Before(at)
	}
	plan.Expired = expired(j.Spec.RunPolicy.DeleteAfterFinishedSeconds)

	switch l := seen.launcher; {
	case expired(j.Spec.RunPolicy.TTLSecondsAfterFinished), policy == v2beta1.CleanPodPolicyAll:
		plan.remove(l.object)
	case l.succeeded(), l.failed():
	case l.batch != nil && l.current:
		// Suspending the Job stops it, and keeps the logs of the pods that have failed.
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

func (p *Plan) wakeBy(at time.Time) {
	if p.Wake.IsZero() || at.Before(p.Wake) {
		p.Wake = at
	}
}

func edit[T client.Object](plan *Plan, from T, change func(T)) {
	to := from.DeepCopyObject().(T)
	if change(to); !equality.Semantic.DeepEqual(from, to) {
		plan.Edits = append(plan.Edits, Edit{from, to})
	}
}
