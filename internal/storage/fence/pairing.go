package fence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/recovery"
)

// PairingName is the ConfigMap that pairs the host cluster with one store, by recording the store's ID and position.
// It lets the server detect that its etcd was lost, replaced or rolled back.
const PairingName = "mlplane-store"

const (
	storeKey = "store"
	// revisionKey and checkpointKey hold a position that the store has reached. A store that is before it is an older copy.
	// The checkpoint is a counter in the store that reveals such a copy even if its revision was bumped.
	revisionKey   = "revision"
	checkpointKey = "checkpoint"
	// acceptAnnotation holds the ID of a store that an administrator has accepted.
	acceptAnnotation = "mlplane.io/accept-store"

	syncTimeout = 10 * time.Second
)

// Registration is what the pairing check needs to know about the host cluster's APIServices and CRDs.
type Registration struct {
	// StoreID is the store that our APIServices are annotated with. It is empty if there are none.
	StoreID string
	// CRDGroups are the API groups whose objects are still in CRDs, and so are not expected in the store.
	CRDGroups []string
}

// Result is the outcome of a pairing check.
type Result struct {
	// Rejection says why the store must not be served. The other fields are set only if it is empty.
	Rejection string
	StoreID   string
	// Annotations are those of the pairing ConfigMap.
	Annotations map[string]string
}

// Pairing checks that the store belongs to the host cluster, and is up to date. It is not safe for concurrent use.
type Pairing struct {
	Host      client.Client
	Namespace string
	Store     *etcd.Client
	Kinds     []*genericregistry.Storage
	Fences    Set
	Holds     *recovery.Holds
	// Monitor is nil with an embedded etcd, which cannot change under the running server.
	Monitor *Monitor

	last Result
	// recordedWrite is the revision of this replica's last write that the ConfigMap covers.
	recordedWrite int64
}

// storeAge is the result of comparing a store with the pairing ConfigMap.
type storeAge int

const (
	// current is the recorded store, at or after the recorded position.
	current storeAge = iota
	// unknownAge is a store that the ConfigMap records no position for.
	unknownAge
	// stale is a store that was restored, is an older copy, or was accepted in place of the recorded one.
	stale
	// foreign is not the recorded store.
	foreign
)

func compare(record *corev1.ConfigMap, identity etcd.Identity, at etcd.Position) storeAge {
	var recorded etcd.Position
	// A missing number counts as 0.
	recorded.Revision, _ = strconv.ParseInt(record.Data[revisionKey], 10, 64)
	recorded.Checkpoint, _ = strconv.ParseInt(record.Data[checkpointKey], 10, 64)
	switch paired := record.Data[storeKey]; {
	case identity.Restored, paired == identity.ID && at.IsBefore(recorded):
		return stale
	case paired == identity.ID && recorded.Revision > 0:
		return current
	case paired == identity.ID, paired == "":
		return unknownAge
	case record.Annotations[acceptAnnotation] == identity.ID:
		return stale
	}
	return foreign
}

// Check compares the store with the pairing ConfigMap. For a foreign store, every API group responds with 503.
// For a stale one it begins a recovery, in which the controllers only observe the objects until those are released.
// It never unblocks an API group: the caller does that once any CRD migration has finished.
func (p *Pairing) Check(ctx context.Context, registration Registration) (Result, error) {
	result, err := p.check(ctx, registration, false)
	if errors.Is(err, errNeedsLock) {
		err = p.Store.WithLock(ctx, "pairing", func(ctx context.Context) error {
			result, err = p.check(ctx, registration, true)
			return err
		})
	}
	if err != nil {
		return Result{}, err
	}
	if result.Rejection != "" {
		if result.Rejection != p.last.Rejection {
			klog.ErrorS(errors.New(result.Rejection), "Responding with 503 and pausing the controllers")
		}
		// Disable rejects requests and stops the controllers, as Block does, and also fails the groups' discovery.
		p.Fences.Each((*Fence).Disable, result.Rejection)
	}
	p.last = result
	return result, nil
}

// errNeedsLock says that a recovery is due. The lock keeps a second replica from beginning it again after the first has started to serve.
var errNeedsLock = errors.New("a recovery needs the pairing lock")

func (p *Pairing) check(ctx context.Context, registration Registration, locked bool) (Result, error) {
	if p.Monitor != nil {
		if _, err := p.Monitor.compare(ctx); err != nil {
			return Result{}, err
		}
	}
	record, err := p.readRecord(ctx, registration)
	if err != nil {
		return Result{}, err
	}
	// The store is read after the record, so that the right store has reached the recorded position.
	identity, at, err := p.Store.Locate(ctx)
	if err != nil {
		return Result{}, err
	}
	age := compare(record, identity, at)
	switch {
	case identity.Restoring:
		return Result{Rejection: "a restore into the mlplane store is running or was interrupted: wait for it, or run `mlplane restore` again"}, nil
	case age == foreign:
		return Result{Rejection: fmt.Sprintf("this cluster is paired with the mlplane store %s, but this server has the store %s. "+
			"Give it back its data directory or etcd, or run `mlplane restore` with a backup. To go on without the old objects, run: "+
			"kubectl -n %s annotate --overwrite configmap %s %s=%s", record.Data[storeKey], identity.ID, p.Namespace, PairingName, acceptAnnotation, identity.ID)}, nil
	case p.Monitor != nil && p.Monitor.Changed() != nil:
		return Result{}, ErrRestart
	case age != current && !locked:
		return Result{}, errNeedsLock
	case age != current:
		if err := p.recover(ctx, identity, record, registration, age); err != nil {
			return Result{}, err
		}
	}
	return Result{StoreID: identity.ID, Annotations: record.Annotations}, p.Holds.Load(ctx)
}

func (p *Pairing) recover(ctx context.Context, identity etcd.Identity, record *corev1.ConfigMap, registration Registration, age storeAge) error {
	p.Fences.Each((*Fence).Block, "mlplane is comparing its store with the cluster; try again shortly")
	// The flag is persisted because the writes that follow may take the store past the recorded position.
	if age == stale && !identity.Restored {
		identity.Restored = true
		if err := p.Store.SetIdentity(ctx, identity); err != nil {
			return err
		}
	}
	// A hold makes the controllers only observe an object. With OnlyIfMissing, there are none unless the store lacks the owner of a pod or Job.
	if err := p.Holds.Begin(ctx, recovery.Start{Host: p.Host, SkipGroups: registration.CRDGroups, OnlyIfMissing: age == unknownAge}); err != nil {
		return err
	}
	if err := p.writeRecord(ctx, record, identity.ID); err != nil || !identity.Restored {
		return err
	}
	identity.Restored = false
	return p.Store.SetIdentity(ctx, identity)
}

// writeRecord records the store's current position.
func (p *Pairing) writeRecord(ctx context.Context, record *corev1.ConfigMap, storeID string) error {
	written := lastWrite(p.Kinds)
	// A full store takes deletions, but no new checkpoint.
	if err := p.Store.AdvanceCheckpoint(ctx); err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}
	identity, at, err := p.Store.Locate(ctx)
	if err != nil {
		return err
	}
	if identity.ID != storeID {
		return errors.New("the store changed during the pairing check")
	}
	delete(record.Annotations, acceptAnnotation)
	record.Data = map[string]string{storeKey: storeID, revisionKey: strconv.FormatInt(at.Revision, 10), checkpointKey: strconv.FormatInt(at.Checkpoint, 10)}
	if err := p.Host.Update(ctx, record); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", PairingName, err)
	}
	p.recordedWrite = written
	return nil
}

// Sync records the store's position if objects were written since the last call. It makes fewer requests than Check.
// If it returns false, the caller must run Check.
func (p *Pairing) Sync(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if p.Monitor != nil && p.Monitor.Verify(ctx) != nil {
		return false
	}
	if p.last.StoreID == "" || lastWrite(p.Kinds) == p.recordedWrite {
		return true
	}
	record := &corev1.ConfigMap{}
	if p.Host.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: PairingName}, record) != nil {
		return false
	}
	identity, at, err := p.Store.Locate(ctx)
	if err != nil || compare(record, identity, at) != current {
		return false
	}
	// After a conflict with another replica, the next call tries again.
	if err := p.writeRecord(ctx, record, identity.ID); err != nil {
		klog.V(1).InfoS("Could not record the store's position", "err", err)
	}
	return true
}

// NeedsCheck reports whether an update of the pairing ConfigMap requires a Check. A new position, which Sync writes, does not.
func NeedsCheck(old, current *corev1.ConfigMap) bool {
	return old.Data[storeKey] != current.Data[storeKey] || !maps.Equal(old.Annotations, current.Annotations)
}

// readRecord returns the pairing ConfigMap. A missing one is recreated from the APIServices, which outlive our namespace.
func (p *Pairing) readRecord(ctx context.Context, registration Registration) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: PairingName}}
	if err := p.Host.Get(ctx, client.ObjectKeyFromObject(record), record); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", PairingName, err)
	} else if err == nil {
		return record, nil
	}
	if registration.StoreID != "" {
		record.Data = map[string]string{storeKey: registration.StoreID}
	}
	if err := p.Host.Create(ctx, record); err != nil {
		return nil, fmt.Errorf("creating ConfigMap %s: %w", PairingName, err)
	}
	return record, nil
}
