package mpijob

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// conflictDelay gives a cache time to catch up.
const conflictDelay = 200 * time.Millisecond

type reconciler struct {
	options  mpi.Options
	now      func() time.Time
	recorder record.EventRecorder
	// Jobs are always read uncached. The call stays within this process, and no decision is made on a stale status.
	jobs         client.Client
	uncachedJobs client.Reader
	// host, uncachedHost and containers reach the Kubernetes cluster that runs the pods. They are nil if there is none.
	host         client.Client
	uncachedHost client.Reader
	containers   containerClient
	savedLogs    *logRetention
	// warnings caches each child's latest Warning Event, by UID.
	warnings *cache.Expiring
	progress *progressPoller
	newJobs  *newJobs
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored := &v2beta1.MPIJob{}
	if err := r.uncachedJobs.Get(ctx, request.NamespacedName, stored); apierrors.IsNotFound(err) {
		forgetJob(request.NamespacedName)
		r.newJobs.forget(request.NamespacedName)
		r.progress.forget(request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.savedLogs.deleteOrphans(ctx, request.NamespacedName, stored.UID); err != nil {
		return reconcile.Result{}, err
	}
	// A job is not Managed if runPolicy.managedBy names another controller.
	if stored.UID == "" || !(mpi.Job{MPIJob: stored}).Managed() {
		return reconcile.Result{}, nil
	}
	if stored.DeletionTimestamp != nil {
		r.progress.forget(request.NamespacedName)
	}
	requeueAt, err := r.sync(ctx, stored)
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictDelay}, nil
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(requeueAt.Sub(r.now()), time.Millisecond)}, nil
	}
}

func (r *reconciler) sync(ctx context.Context, stored *v2beta1.MPIJob) (requeueAt time.Time, err error) {
	job := mpi.Job{MPIJob: stored.DeepCopy(), Options: r.options}
	switch runnable := r.host != nil && job.Buildable(); {
	case runnable && stored.DeletionTimestamp != nil:
		return requeueAt, r.syncTerminating(ctx, job)
	case stored.DeletionTimestamp != nil:
		return requeueAt, nil
	case r.host == nil:
		job.ReportNoCluster(r.now())
	case !runnable:
		job.ReportUnbuildable(r.now())
	// An attempt is one run of the job's pods. Its logs are pending from its end until they are saved.
	case job.AttemptWithPendingLogs() != nil:
		// The result is stored before any pod is deleted. A repeat after a crash would otherwise save fewer logs.
		if err := r.saveLogs(ctx, job); err != nil {
			return requeueAt, err
		}
	default:
		return r.syncChildren(ctx, stored)
	}
	return requeueAt, r.writeStatus(ctx, job, stored)
}

func (r *reconciler) syncTerminating(ctx context.Context, job mpi.Job) error {
	pods, launcher, err := r.children(ctx, job, false)
	if err != nil {
		return err
	}
	return r.apply(ctx, job, job.PlanWhileTerminating(job.Observe(pods, launcher)))
}

func (r *reconciler) syncChildren(ctx context.Context, stored *v2beta1.MPIJob) (requeueAt time.Time, err error) {
	isNew := r.newJobs.firstReconcile(stored)
	e, err := r.evaluate(ctx, stored, false)
	if err == nil && (e.decided || e.plan.Launcher != nil && !isNew || len(e.plan.ForceDelete)+len(e.plan.KillRanks) > 0) {
		e, err = r.evaluate(ctx, stored, true)
	}
	if err != nil {
		return requeueAt, err
	}
	// After a decision to finish or restart the job, the plan is empty. Storing the status triggers the reconcile that acts on it.
	applyErr := r.apply(ctx, e.job, e.plan)
	if apierrors.IsConflict(applyErr) {
		return requeueAt, applyErr
	}
	e.job.Report(e.observed, applyErr, r.now())
	if err := r.writeStatus(ctx, e.job, stored); err != nil {
		return requeueAt, err
	}
	if applyErr == nil && e.plan.Expired {
		klog.FromContext(ctx).Info("Deleting the job, since deleteAfterFinishedSeconds has passed")
		unchanged := client.Preconditions{UID: &e.job.UID, ResourceVersion: &e.job.ResourceVersion}
		return requeueAt, client.IgnoreNotFound(r.jobs.Delete(ctx, e.job.MPIJob, unchanged))
	}
	return e.plan.RequeueAt, applyErr
}

// evaluation is the result of one observation: either a decision (to finish, retry or replace pods) to store
// in the status, or a plan of writes to apply to the children.
type evaluation struct {
	job      mpi.Job
	observed mpi.Observed
	decided  bool
	plan     mpi.Plan
}

func (r *reconciler) evaluate(ctx context.Context, stored *v2beta1.MPIJob, uncached bool) (evaluation, error) {
	e := evaluation{job: mpi.Job{MPIJob: stored.DeepCopy(), Options: r.options}}
	pods, launcher, err := r.children(ctx, e.job, uncached)
	if err != nil {
		return e, err
	}
	e.observed = e.job.Observe(pods, launcher)
	if e.observed.Nodes, err = r.nodeHealth(ctx, e.observed.NodeNames(), uncached); err != nil {
		return e, err
	}
	if e.observed.Warning, err = r.latestWarning(ctx, e.job.NeedsEvents(e.observed)); err != nil {
		return e, err
	}
	e.observed.Progress = r.progress.observe(ctx, e.job, e.observed)
	now := r.now()
	// Advance updates the status, and reports whether it made a decision. Status.Attempt.Launcher is a counter that
	// increases when the launcher is to be replaced. Regroup then works out again which pods are current and which are obsolete.
	if e.decided = e.job.Advance(e.observed, now); !e.decided {
		e.plan = e.job.Plan(e.observed, now)
	} else if e.job.Status.Attempt.Launcher != stored.Status.Attempt.Launcher {
		e.observed.Regroup(e.job, pods, launcher)
	}
	return e, nil
}

// writeStatus logs a change and records its Events only after it is stored, so that a retry reports nothing twice.
func (r *reconciler) writeStatus(ctx context.Context, job mpi.Job, stored *v2beta1.MPIJob) error {
	publishJob(job)
	if equality.Semantic.DeepEqual(&job.Status, &stored.Status) {
		return nil
	}
	if err := r.jobs.Status().Update(ctx, job.MPIJob); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
	}
	for _, attempt := range job.Status.History {
		known := func(old v2beta1.AttemptRecord) bool { return old.Number == attempt.Number && old.EndTime != nil }
		if attempt.Cause != nil && !slices.ContainsFunc(stored.Status.History, known) {
			klog.FromContext(ctx).Info("Attempt ended", "attempt", attempt.Number, "outcome", attempt.Outcome, "reason", attempt.Cause.Reason,
				"pod", attempt.Cause.Pod, "node", attempt.Cause.Node, "recovery", attempt.Recovery, "retriesUsed", job.Status.Attempt.Retries)
		}
	}
	for _, event := range mpi.Events(&stored.Status, &job.Status) {
		klog.FromContext(ctx).Info("Status changed", "reason", event.Reason, "message", event.Message)
		r.recorder.Event(job.MPIJob, event.Type, event.Reason, event.Message)
		if counter := counters[event.Condition]; counter != nil {
			counter.Inc()
		}
	}
	return nil
}
