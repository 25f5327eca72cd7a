package mpijob

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
)

// logReadTimeout is the longest that a slow kubelet can delay a restart or a reconcile.
const logReadTimeout = 10 * time.Second

// saveLogs stores the last log lines of a finished attempt (one run of the job), and records the result in the job's status.
// A log that cannot be read or stored is skipped, because it must not block the job's recovery.
func (r *reconciler) saveLogs(ctx context.Context, job mpi.Job) error {
	pods, launcher, err := r.children(ctx, job, false)
	if err != nil {
		return err
	}
	observed, attempt := job.Observe(pods, launcher), job.AttemptWithPendingLogs()
	if observed.Nodes, err = r.nodeHealth(ctx, observed.NodeNames(), false); err != nil {
		return err
	}
	attempt.LogsPending = false
	sources := job.LogsToSave(observed, attempt)
	tails := make([]mpi.SavedLog, len(sources))
	var reads sync.WaitGroup
	for i, source := range sources {
		reads.Go(func() {
			var err error
			if tails[i], err = r.readTail(ctx, source); err != nil && len(tails[i].Lines) == 0 {
				tails[i] = mpi.SavedLog{}
				klog.FromContext(ctx).Error(err, "Could not read a log to save it", "pod", source.Pod.Name)
			}
		})
	}
	reads.Wait()
	var saved []mpi.SavedLog
	var names []string
	for _, tail := range tails {
		if tail.Pod != "" {
			saved, names = append(saved, tail), append(names, tail.Pod)
		}
	}
	if len(saved) == 0 {
		return nil
	}
	value, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	key := savedlogs.Key{Job: client.ObjectKeyFromObject(job), UID: job.UID, Attempt: attempt.Number}
	if err := r.savedLogs.save(ctx, key, value, job.Status.History[0].Number); err != nil {
		klog.FromContext(ctx).Error(err, "Could not save logs", "attempt", attempt.Number)
		return nil
	}
	attempt.SavedLogs = names
	klog.FromContext(ctx).Info("Saved logs", "attempt", attempt.Number, "pods", names, "bytes", len(value))
	return nil
}

func (r *reconciler) readTail(ctx context.Context, source *mpi.LogSource) (mpi.SavedLog, error) {
	ctx, cancel := context.WithTimeout(ctx, logReadTimeout)
	defer cancel()
	stream, err := r.containers.logs(ctx, source.Pod, &corev1.PodLogOptions{
		Container: source.Container, Previous: source.Previous, Timestamps: true, TailLines: new(int64(mpi.SavedLogLines)),
		Follow: source.Follow,
	})
	if err != nil {
		return mpi.SavedLog{}, err
	}
	defer stream.Close()
	return mpi.ReadLogTail(source, stream)
}
