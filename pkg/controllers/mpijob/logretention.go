package mpijob

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/storage/savedlogs"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

const (
	// Saved logs may use 1/quotaShare of etcd's storage quota.
	quotaShare = 16
	// minEntryBytes is the smallest size that an entry counts as, which limits the number of entries.
	minEntryBytes = 4 << 10
	logGCInterval = time.Minute
	// These two are fractions of the quota in use.
	stopSavingAbove = 0.5
	deleteAllAbove  = 0.75
)

// logStore is implemented by savedlogs.Store.
type logStore interface {
	Put(ctx context.Context, key savedlogs.Key, value []byte) error
	Delete(ctx context.Context, key savedlogs.Key) error
	List(ctx context.Context) ([]savedlogs.Entry, error)
	Usage(ctx context.Context) (used, quota int64, err error)
}

// logRetention limits the pod logs that are saved in etcd after each attempt (one run of a job). Only the leader writes them, so it can keep their index in memory.
type logRetention struct {
	store logStore

	mu sync.Mutex
	// entries are sorted oldest first. They are empty until the first call of load.
	entries []savedlogs.Entry
	loaded  bool
	// checked is set once the entries have been compared with the jobs.
	checked bool
}

func (l *logRetention) load(ctx context.Context) (err error) {
	if !l.loaded {
		l.entries, err = l.store.List(ctx)
		l.loaded = err == nil
	}
	return err
}

// save stores an attempt's logs. It first deletes the job's logs from before oldestAttempt, and then the oldest of any job until they fit.
func (l *logRetention) save(ctx context.Context, key savedlogs.Key, value []byte, oldestAttempt int32) error {
	used, quota, err := l.store.Usage(ctx)
	if err != nil {
		return err
	}
	excess := max(int64(len(value)), minEntryBytes) - quota/quotaShare
	if excess > 0 || float64(used) > stopSavingAbove*float64(quota) {
		return errors.New("the store has too little free space")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.load(ctx); err != nil {
		return err
	}
	if err := l.deleteIf(ctx, func(e savedlogs.Entry) bool { return e.Key == key || e.UID == key.UID && e.Attempt < oldestAttempt }); err != nil {
		return err
	}
	for _, entry := range l.entries {
		excess += max(entry.Bytes, minEntryBytes)
	}
	if err := l.deleteIf(ctx, func(e savedlogs.Entry) bool {
		needed := excess > 0
		excess -= max(e.Bytes, minEntryBytes)
		return needed
	}); err != nil {
		return err
	}
	// The entry is added first, because a write that returns an error may still have been applied.
	l.entries = append(l.entries, savedlogs.Entry{Key: key, Bytes: int64(len(value))})
	return l.store.Put(ctx, key, value)
}

// deleteOrphans deletes the logs of every job that had this name, except the one with the given UID.
func (l *logRetention) deleteOrphans(ctx context.Context, name types.NamespacedName, uid types.UID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deleteIf(ctx, func(e savedlogs.Entry) bool { return e.UID != uid && e.Job == name })
}

func (l *logRetention) deleteIf(ctx context.Context, selected func(savedlogs.Entry) bool) (err error) {
	l.entries = slices.DeleteFunc(l.entries, func(entry savedlogs.Entry) bool {
		if err != nil || !selected(entry) {
			return false
		}
		if err = l.store.Delete(ctx, entry.Key); err == nil {
			klog.FromContext(ctx).Info("Deleted saved logs", "job", entry.Job, "attempt", entry.Attempt)
		}
		return err == nil
	})
	return err
}

// collectGarbage deletes the logs of jobs that were deleted while no controller ran, and all logs if objects need the space.
func (l *logRetention) collectGarbage(ctx context.Context, jobs client.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.load(ctx); err != nil || len(l.entries) == 0 {
		return err
	}
	used, quota, err := l.store.Usage(ctx)
	if err != nil {
		return err
	}
	firstRun := !l.checked
	l.checked = true
	return l.deleteIf(ctx, func(entry savedlogs.Entry) bool {
		if full := float64(used) > deleteAllAbove*float64(quota); full || !firstRun {
			return full
		}
		job := &v2beta1.MPIJob{}
		err := jobs.Get(ctx, entry.Job, job)
		return apierrors.IsNotFound(err) || err == nil && job.UID != entry.UID
	})
}
