package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

// resetRevisionGap exceeds the number of writes that a member can have missed.
const resetRevisionGap = 1_000_000_000

// ErrReplicated reports a store that cannot be opened alone, because it needs other members for a quorum.
var ErrReplicated = errors.New("the store is replicated")

// WithRemedy adds the ways to recover to an error about a corrupt store. Other errors are returned unchanged.
func WithRemedy(err error, dir memberdir.Dir) error {
	if !errors.Is(err, memberdir.ErrCorrupt) {
		return err
	}
	return fmt.Errorf("%w. To recover, %s", err, restoreAdvice(dir))
}

func restoreAdvice(dir memberdir.Dir) string {
	dataDir := filepath.Dir(string(dir))
	return fmt.Sprintf("restore a backup with `mlplane restore --replace --data-dir %s FILE` (scheduled backups are in %s). "+
		"If only the write-ahead log is affected, `mlplane members reset --data-dir %[1]s` keeps the data of the database file",
		dataDir, filepath.Join(dataDir, "backups"))
}

// Create writes a new single-member store. Previous contents of dir move to dir.Old().
func Create(ctx context.Context, dir memberdir.Dir) error {
	// The first start happens in a temporary directory, because a member that is killed during it never starts again.
	err := dir.Replace(func(tmp memberdir.Dir) error {
		// The clock gives a revision above any that a client can have from a CRD or an earlier store.
		if err := tmp.RaiseRevision(time.Now().UnixMicro()); err != nil {
			return err
		}
		e, err := startAndWait(ctx, Config{Dir: tmp})
		if err == nil {
			e.Close()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("creating the store in %s: %w", dir, err)
	}
	return nil
}

// ConvertToCluster gives a single-member store a cluster ID of its own and a peer URL, so that others can join it. No data changes.
func ConvertToCluster(dir memberdir.Dir, peerURL string) error {
	if err := dir.Replace(func(tmp memberdir.Dir) error { return tmp.WriteNewCluster(dir, peerURL) }); err != nil {
		return fmt.Errorf("preparing the store in %s for replication: %w", dir, err)
	}
	return os.RemoveAll(dir.Old())
}

// ForceNewCluster makes the member in dir the only one of a new cluster. Its previous files move to dir.Old().
// The member may lack writes that others had, so the store under prefix is marked as restored. peerURL may be empty.
func ForceNewCluster(ctx context.Context, dir memberdir.Dir, peerURL, prefix string) error {
	if peerURL == "" {
		peerURL = embed.DefaultInitialAdvertisePeerURLs
	}
	err := dir.Replace(func(tmp memberdir.Dir) error {
		if err := tmp.WriteNewCluster(dir, peerURL); err != nil {
			return err
		}
		revision, err := markRestored(ctx, tmp, prefix)
		if err != nil {
			return err
		}
		return tmp.RaiseRevision(max(time.Now().UnixMicro(), revision+resetRevisionGap))
	})
	if err != nil {
		return fmt.Errorf("forcing a new cluster in %s: %w", dir, err)
	}
	return nil
}

// markRestored sets the flag that makes the controllers only observe the objects at the next start. It returns the store's revision.
func markRestored(ctx context.Context, dir memberdir.Dir, prefix string) (int64, error) {
	e, err := startAndWait(ctx, Config{Dir: dir})
	if err != nil {
		return 0, err
	}
	defer e.Close()
	records, err := e.connect(prefix)
	if err != nil {
		return 0, err
	}
	defer records.Close()
	identity, revision, err := records.Identity(ctx)
	if err != nil {
		return 0, err
	}
	identity.Restored = true
	return revision, records.SetIdentity(ctx, identity)
}
