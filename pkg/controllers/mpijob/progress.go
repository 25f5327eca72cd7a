package mpijob

import (
	"context"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const progressWorkers = 64

// progressPoller reads the launcher logs of the jobs that have a progress policy.
// It polls outside the reconciler, so that a job whose status would not change costs only the read.
type progressPoller struct {
	containers containerClient
	now        func() time.Time
	// due holds each job until its next read.
	due workqueue.TypedDelayingInterface[client.ObjectKey]
	// logs maps a job's namespaced name to its *polledLog.
	logs sync.Map
}

// polledLog is a launcher's log, with what the job's last reconcile knew.
type polledLog struct {
	mu       sync.Mutex
	tracker  mpi.ProgressTracker
	policy   *v2beta1.ProgressPolicy
	source   *mpi.LogSource
	inStatus string
}

// observe starts or stops polling a job, and returns its progress.
func (p *progressPoller) observe(ctx context.Context, job mpi.Job, observed mpi.Observed) mpi.Progress {
	source, key := job.ProgressSource(observed), client.ObjectKeyFromObject(job)
	if source == nil {
		p.forget(key)
		return mpi.Progress{}
	}
	fresh := &polledLog{}
	fresh.mu.Lock()
	stored, known := p.logs.LoadOrStore(key, fresh)
	log := stored.(*polledLog)
	if known {
		log.mu.Lock()
	}
	defer log.mu.Unlock()
	log.policy, log.source, log.inStatus = job.Spec.RunPolicy.ProgressPolicy, source, ""
	if job.Status.Progress != nil {
		log.inStatus = job.Status.Progress.Value
	}
	return p.read(ctx, key, log)
}

func (p *progressPoller) forget(job client.ObjectKey) { p.logs.Delete(job) }

// read reads the new lines if that is due, and schedules the next read. A log that cannot be read is not a hang.
func (p *progressPoller) read(ctx context.Context, job client.ObjectKey, log *polledLog) mpi.Progress {
	ctx, cancel := context.WithTimeout(ctx, logReadTimeout)
	defer cancel()
	progress, err := log.tracker.Update(log.policy, log.source, p.now(), func(options *corev1.PodLogOptions) (io.ReadCloser, error) {
		return p.containers.logs(ctx, log.source.Pod, options)
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not read the launcher's log for progress", "pod", klog.KObj(log.source.Pod))
	}
	if !progress.NextRead.IsZero() {
		p.due.AddAfter(job, progress.NextRead.Sub(p.now()))
	}
	return progress
}

// poll reports whether the job needs a reconcile.
func (p *progressPoller) poll(ctx context.Context, job client.ObjectKey) bool {
	stored, known := p.logs.Load(job)
	if !known {
		return false
	}
	log := stored.(*polledLog)
	log.mu.Lock()
	defer log.mu.Unlock()
	progress := p.read(ctx, job, log)
	return progress.HungFor > 0 || progress.Value != "" && progress.Value != log.inStatus
}

// Start implements source.Source.
func (p *progressPoller) Start(ctx context.Context, reconciles workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	context.AfterFunc(ctx, p.due.ShutDown)
	ctx = klog.NewContext(ctx, klog.Background().WithValues("controller", "mpijob"))
	for range progressWorkers {
		go func() {
			for job, stopped := p.due.Get(); !stopped; job, stopped = p.due.Get() {
				if p.poll(ctx, job) {
					reconciles.Add(reconcile.Request{NamespacedName: job})
				}
				p.due.Done(job)
			}
		}()
	}
	return nil
}
