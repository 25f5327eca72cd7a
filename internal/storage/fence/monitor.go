package fence

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/etcd"
)

// ErrRestart says that the store changed under the running server, and can be served after a restart.
// The restart is needed because the watch caches hold the objects and revisions of the previous store.
var ErrRestart = errors.New("the store has changed, and the server must restart to serve it")

// Monitor detects that an external etcd was emptied, replaced or restored under the running server. It is safe for concurrent use.
type Monitor struct {
	Store *etcd.Client
	// StoreID is the ID of the store that the server started on.
	StoreID string
	Kinds   []*genericregistry.Storage

	mu   sync.Mutex
	seen etcd.Position
	// changed is set permanently once a change is detected.
	changed error
}

func lastWrite(kinds []*genericregistry.Storage) (revision int64) {
	for _, kind := range kinds {
		revision = max(revision, kind.LastWrite())
	}
	return revision
}

// Changed returns an error if Verify has detected a change. It makes no request.
func (m *Monitor) Changed() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// Verify fails if the store has changed since the server started, or cannot be read.
func (m *Monitor) Verify(ctx context.Context) error {
	if err := m.Changed(); err != nil {
		return err
	}
	if _, err := m.compare(ctx); err != nil {
		return err
	}
	return m.Changed()
}

// compare reads the store's identity and position, and records any change. It marks an older copy of the store as restored.
func (m *Monitor) compare(ctx context.Context) (etcd.Identity, error) {
	m.mu.Lock()
	// Checkpoint is a counter in the store that reveals an older copy even if its revision was bumped.
	expected := etcd.Position{Revision: max(m.seen.Revision, lastWrite(m.Kinds)), Checkpoint: m.seen.Checkpoint}
	m.mu.Unlock()
	identity, at, err := m.Store.Locate(ctx)
	if err != nil {
		return identity, err
	}
	var change string
	switch {
	case identity.ID != m.StoreID:
		change = fmt.Sprintf("it held the store %s, and now holds the store %s. Give etcd its data back, or stop mlplane and run `mlplane restore`", m.StoreID, identity.ID)
	case identity.Restoring:
		change = "a restore is writing to it"
	case at.IsBefore(expected):
		change = "it now holds an older copy of the store"
		identity.Restored = true
		err = m.Store.SetIdentity(ctx, identity)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if change == "" {
		m.seen = etcd.Position{Revision: max(m.seen.Revision, at.Revision), Checkpoint: max(m.seen.Checkpoint, at.Checkpoint)}
	} else if m.changed == nil {
		m.changed = errors.New("etcd has changed under the running mlplane server: " + change)
		klog.ErrorS(m.changed, "Responding with 503 and pausing the controllers")
	}
	return identity, err
}

// RunStandalone disables the fences, which makes every API group respond with 503, if the store changes,
// and returns ErrRestart once etcd holds the original store or a restored one. With a host cluster, Pairing.Check does that.
func (m *Monitor) RunStandalone(ctx context.Context, fences Set) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		identity, readErr := m.compare(ctx)
		if changed := m.Changed(); changed != nil {
			fences.Each((*Fence).Disable, changed.Error())
			if readErr == nil && !identity.Restoring && (identity.ID == m.StoreID || identity.Restored) {
				return false, ErrRestart
			}
		}
		return false, nil
	})
}
