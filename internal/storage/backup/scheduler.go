package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/storage/etcd"
)

const (
	// diskMargin is the free space that backups leave in addition to the database's size, which defragmentation needs.
	diskMargin    = 3 * etcd.DiskReserve
	backupTimeout = 30 * time.Minute
	retryInterval = time.Minute
	storeIDLength = 8
)

// Source is the store that is backed up.
type Source struct {
	// StoreID returns the store's ID, or an empty string while the server responds with 503 for every API group.
	// A store that may be the wrong one must not displace the backups of the right one.
	StoreID func(context.Context) (string, error)
	// Write streams a backup, and returns the number of objects.
	Write func(context.Context, io.Writer) (int, error)
	// WithLock runs work on one replica at a time.
	WithLock func(ctx context.Context, name string, work func(context.Context) error) error
	// DatabaseSize returns the size of the embedded etcd's database, or 0.
	DatabaseSize func() int64
	// Key is nil if the store has no EncryptionConfiguration.
	Key *StoreKey
}

// Scheduler takes backups at an interval. Every replica keeps its own in its data directory, and they share those in S3.
type Scheduler struct {
	options    *Options
	source     Source
	recipients []age.Recipient
	local      directory
	schedules  []*schedule
}

// NewScheduler prepares backups into dir, and into S3 if the options ask for it.
func (o *Options) NewScheduler(ctx context.Context, dir string, source Source) (*Scheduler, error) {
	s := &Scheduler{options: o, source: source, recipients: slices.Clone(o.recipients), local: directory(dir)}
	if source.Key != nil && source.Key.Encrypts() {
		s.recipients = append(s.recipients, source.Key)
	}
	if o.interval == 0 {
		return s, nil
	}
	s.schedules = []*schedule{{Scheduler: s, label: "local", destination: s.local, maxSize: o.maxSize.Value()}}
	if o.s3URL != "" {
		if len(s.recipients) == 0 {
			return nil, errors.New("--backup-s3-url needs --backup-recipient, or an --encryption-provider-config that encrypts: " +
				"backups leave the volume only encrypted. `mlplane backup-key` creates a key")
		}
		bucket, err := o.s3.connect(ctx, o.s3URL)
		if err != nil {
			return nil, fmt.Errorf("--backup-s3-url: %w", err)
		}
		s.schedules = append(s.schedules, &schedule{Scheduler: s, label: "s3", destination: bucket, maxSize: math.MaxInt64, shared: true})
	}
	return s, os.MkdirAll(dir, 0o700)
}

// Run takes backups until ctx is canceled. It logs failures, and tries again.
func (s *Scheduler) Run(ctx context.Context) {
	if len(s.schedules) == 0 {
		return
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	for _, schedule := range s.schedules {
		loops.Go(func() { schedule.run(ctx) })
	}
	// The store comes first: backups are deleted long before it would reject writes for lack of disk space.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := s.freeSpace(ctx, 0); err != nil {
			klog.V(1).InfoS("Could not free disk space", "err", err)
		}
	}, time.Second)
}

func (s *Scheduler) freeSpace(ctx context.Context, keep int) (bool, error) {
	return s.local.freeSpace(ctx, diskMargin+s.source.DatabaseSize(), keep)
}
