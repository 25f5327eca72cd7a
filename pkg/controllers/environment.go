// Package controllers runs the controller managers. Its subpackages hold the reconcilers.
package controllers

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
)

// Controller is a controller of one kind.
type Controller struct {
	Kind  *kinds.Kind
	Setup Setup
	// Secondary is set for an additional controller of a kind. It too only observes an object that has a recovery hold
	// (a marker set after a restore), but it never releases the hold.
	Secondary bool
	// FindOrphans is set for a kind whose external resources have no owner references. It runs once after a restore,
	// and returns the resources that no stored object accounts for.
	FindOrphans func(context.Context, Environment) ([]recovery.Orphan, error)
}

// Setup adds one controller to the environment's manager. It is called again, with a new manager, each time the controller restarts.
type Setup func(Environment) error

// Environment holds the dependencies of a controller.
type Environment struct {
	// Manager reads and writes our own kinds over the loopback connection. Its scheme includes the built-in kinds.
	// Each controller has its own. It starts only on the leader, and only while the kind's API group is served.
	Manager manager.Manager
	// Host is the client configuration for the Kubernetes cluster that this server extends, with no client-side rate limit.
	// It is nil when the server is standalone.
	// A controller that watches the host adds its own label-filtered cache to Manager.
	Host *rest.Config
	// DataDir is the data directory, which no other process uses.
	DataDir string
	// SavedLogs stores the logs of finished MPIJob attempts.
	SavedLogs *savedlogs.Store
	// StoreID identifies the store. A store that replaces a lost one has another ID.
	StoreID string
	// Recorder returns an Event recorder for a component. A standalone server discards Events.
	Recorder func(component string) record.EventRecorder
	// Holds lists the objects that are observe-only after a restore.
	Holds *recovery.Holds

	guard *guard
}

// Complete must be called in place of the builder's Complete. It makes the reconciler observe-only for objects that have
// a recovery hold. For that, every request of a reconcile must use the reconcile's context.
func (e Environment) Complete(build *builder.Builder, reconciler reconcile.Reconciler) error {
	e.guard.next = reconciler
	return build.WatchesRawSource(source.Func(e.guard.enqueueReleased)).Complete(e.guard)
}
