// Package apiservice registers the server's API groups with a host cluster. It does not register a version that
// would hide another project's CRD, and it serves a group only once the store is known to be this cluster's.
package apiservice

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/certs"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/fence"
)

// The names of objects in the server's namespace.
const (
	// ServiceName is the Service through which kube-apiserver reaches this server.
	ServiceName = "mlplane"
	// ReportName is the ConfigMap that says what is registered, and why not.
	ReportName = "mlplane-registration"
)

const (
	// UninstallAnnotation on the ConfigMap mlplane-store makes the server reject writes and stop its controllers.
	UninstallAnnotation = "mlplane.io/uninstall"
	// UninstallReport is the key by which the report says that the server has stopped writing.
	UninstallReport = "uninstall"
	// RejectionReport is the key by which the report says why the store is not served.
	RejectionReport = "store"

	// excludedGroupsReport is the key by which the report lists the groups that --api-groups leaves out, separated by commas.
	excludedGroupsReport = "excluded-groups"
	// fencedAnnotation on an APIService also says why the store is not served.
	fencedAnnotation = "mlplane.io/fenced"

	storeAnnotation = "mlplane.io/store"
	managedByLabel  = "app.kubernetes.io/managed-by"
	managedBy       = "mlplane"
)

const (
	tick = time.Second
	// recheckInterval applies after a rejected store or a blocked CRD migration, whose cause can end without a watch event.
	recheckInterval = 10 * time.Second
	// reconcileTimeout allows for a large CRD migration.
	reconcileTimeout = 30 * time.Minute
)

// Config holds the dependencies and settings of a Registrar.
type Config struct {
	HostConfig *rest.Config
	Host       client.Client
	Namespace  string
	// Target is nil if the server is only to be reached directly.
	Target       *Target
	Kinds        []*genericregistry.Storage
	Store        *etcd.Client
	Certificates *certs.Issuer
	// Fences make an API group respond with 503 and stop its controllers.
	Fences fence.Set
	// Pairing checks that the store is the one that the host cluster has recorded.
	Pairing *fence.Pairing
	// Adopt allows migrating the objects of existing CRDs into the store. A copy is saved in BackupDir.
	Adopt     bool
	BackupDir string
	Selection
}

// Registrar manages the APIServices and unblocks the fences. Every replica runs one, and they make the same decisions.
type Registrar struct {
	Config

	queue    chan struct{}
	settled  atomic.Bool
	reported map[string]string
	// rejection is the last reason that publishRejection has published.
	rejection string
}

// New returns a Registrar that is not running yet.
func New(config Config) *Registrar {
	r := &Registrar{Config: config, queue: make(chan struct{}, 1)}
	config.Certificates.AddListener(r)
	return r
}

// Enqueue requests a reconcile.
func (r *Registrar) Enqueue() {
	select {
	case r.queue <- struct{}{}:
	default:
	}
}

// Settled reports whether a reconcile has decided which groups to serve.
func (r *Registrar) Settled() bool { return r.settled.Load() }

// Run reconciles until ctx ends, or the server must restart.
func (r *Registrar) Run(ctx context.Context) error {
	crds, err := r.watchHost(ctx)
	if err != nil {
		return err
	}
	ticks := time.Tick(tick)
	var due time.Time // Zero when no reconcile is scheduled.
	for r.Enqueue(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-r.queue:
		case now := <-ticks:
			if overdue := !due.IsZero() && now.After(due); !overdue && r.Pairing.Sync(ctx) {
				continue
			}
		}
		switch again, err := r.reconcile(ctx, crds); {
		case errors.Is(err, fence.ErrRestart):
			return err
		case isRace(err):
			due = time.Now()
		case err != nil && ctx.Err() == nil:
			klog.ErrorS(err, "Registration failed; trying again")
			due = time.Now()
		case again:
			due = time.Now().Add(recheckInterval)
		default:
			due = time.Time{}
		}
	}
}
