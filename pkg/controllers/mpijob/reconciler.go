package mpijob

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"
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
	// Jobs are always read afresh. That is a call within this process, and spares every decision a stale status.
	jobs      client.Client
	freshJobs client.Reader
	// host reads from a cache and freshHost does not. Both are nil on a standalone server.
	host      client.Client
	freshHost client.Reader
	// warnings briefly remembers each child's latest Warning Event, by UID.
	warnings  *cache.Expiring
	newcomers *newcomers
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored := &v2beta1.MPIJob{}
	if err := r.freshJobs.Get(ctx, request.NamespacedName, stored); err != nil {
		if apierrors.IsNotFound(err) {
			forgetJob(request.NamespacedName)
			r.newcomers.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if stored.DeletionTimestamp != nil || !(mpi.Job{MPIJob: stored}).Managed() {
		return reconcile.Result{}, nil
	}
	wake, err := r.sync(ctx, stored)
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictDelay}, nil
	case err != nil || wake.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(wake.Sub(r.now()), time.Millisecond)}, nil
	}
}

func (r *reconciler) sync(ctx context.Context, stored *v2beta1.MPIJob) (wake time.Time, err error) {
	if job := (mpi.Job{MPIJob: stored}); r.host == nil || !job.Buildable() {
		job.MPIJob = stored.DeepCopy()
		if r.host == nil {
			job.ReportNoCluster(r.now())
		} else {
			job.ReportUnbuildable(r.now())
		}
		return wake, r.writeStatus(ctx, job, stored)
	}
	isNew := r.newcomers.arrive(stored)
	p, err := r.decide(ctx, stored, false)
	if err == nil && (p.decided || p.plan.Launcher != nil && !isNew) {
		p, err = r.decide(ctx, stored, true)
	}
	if err != nil {
		return wake, err
	}
	// After a decision the plan is empty. Storing the status brings on the pass that acts on it.
	actErr := r.act(ctx, p.job, p.plan)
	if apierrors.IsConflict(actErr) {
		return wake, actErr
	}
	p.job.Report(p.seen, actErr, r.now())
	if err := r.writeStatus(ctx, p.job, stored); err != nil {
		return wake, err
	}
	if actErr == nil && p.plan.Expired {
		unchanged := client.Preconditions{UID: &p.job.UID, ResourceVersion: &p.job.ResourceVersion}
		return wake, client.IgnoreNotFound(r.jobs.Delete(ctx, p.job.MPIJob, unchanged))
	}
	return p.plan.Wake, actErr
}

// pass is what one look at a job has led to: a decision to store, or a plan to carry out.
type pass struct {
	job     mpi.Job
	seen    mpi.Observed
	decided bool
	plan    mpi.Plan
}

func (r *reconciler) decide(ctx context.Context, stored *v2beta1.MPIJob, fresh bool) (pass, error) {
	p := pass{job: mpi.Job{MPIJob: stored.DeepCopy(), Options: r.options}}
	pods, launcher, err := r.children(ctx, p.job, fresh)
	if err != nil {
		return p, err
	}
	p.seen = p.job.Observe(pods, launcher)
	if p.seen.Warning, err = r.latestWarning(ctx, p.job.Unexplained(p.seen)); err != nil {
		return p, err
	}
	now := r.now()
	if p.decided = p.job.Advance(p.seen, now); !p.decided {
		p.plan = p.job.Plan(p.seen, now)
	} else if p.job.Status.Attempt.Launcher != stored.Status.Attempt.Launcher {
		p.seen = p.job.Observe(pods, launcher)
	}
	return p, nil
}

// writeStatus tells of a change only once it is stored, so that a retry counts nothing twice.
func (r *reconciler) writeStatus(ctx context.Context, job mpi.Job, stored *v2beta1.MPIJob) error {
	publishJob(job)
	if equality.Semantic.DeepEqual(&job.Status, &stored.Status) {
		return nil
	}
	if err := r.jobs.Status().Update(ctx, job.MPIJob); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
	}
	for _, event := range mpi.Events(&stored.Status, &job.Status) {
		r.recorder.Event(job.MPIJob, event.Type, event.Reason, event.Message)
		if counter := counters[event.Condition]; counter != nil {
			counter.Inc()
		}
	}
	return nil
}
