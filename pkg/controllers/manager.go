package controllers

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/internal/storage/recovery/observeonly"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
)

// Connections describes how the controllers reach mlplane and the host cluster.
type Connections struct {
	Loopback *rest.Config
	// Host is nil when the server is standalone.
	Host *rest.Config
	// DataDir is the data directory.
	DataDir string
	// SavedLogs stores the logs of finished MPIJob attempts.
	SavedLogs *savedlogs.Store
	// StoreID identifies the store.
	StoreID string
	// Scheme has our own kinds and the built-in ones. See NewScheme.
	Scheme *runtime.Scheme
	// Holds lists the objects that are observe-only after a restore.
	Holds *recovery.Holds
}

// NewScheme returns a scheme with the built-in kinds, and those that addKinds registers.
func NewScheme(addKinds func(*runtime.Scheme) error) (*runtime.Scheme, error) {
	scheme, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, addKinds)
	return scheme, builder.AddToScheme(scheme)
}

// Run runs the controller in a manager of its own until ctx ends. If the manager fails, as when a cache cannot sync,
// Run calls onFailure and starts a new one. The other controllers and the API server are not affected.
func (c Controller) Run(ctx context.Context, connections Connections, onFailure func()) {
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Steps: math.MaxInt, Cap: time.Minute}
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) { // It ends only with ctx.
		if err := c.runManager(ctx, connections); ctx.Err() == nil {
			klog.ErrorS(err, "A controller has failed, and will be restarted", "kind", c.Kind.Kind)
			onFailure()
		}
		return false, nil
	})
}

func (c Controller) runManager(ctx context.Context, connections Connections) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The observeonly wrappers block external writes and deletions while a reconcile is observe-only. Other requests pass.
	mgr, err := manager.New(observeonly.Loopback(connections.Loopback), manager.Options{
		Scheme:     connections.Scheme,
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		// At the default verbosity, startup messages would bury the connection instructions. Errors are always logged.
		Logger: klog.Background().V(1),
	})
	if err != nil {
		return fmt.Errorf("creating the controller manager: %w", err)
	}
	guard := &guard{kind: c.Kind, secondary: c.Secondary, holds: connections.Holds, reader: mgr.GetAPIReader(), writer: mgr.GetClient(), now: time.Now}
	env := Environment{Manager: mgr, DataDir: connections.DataDir, SavedLogs: connections.SavedLogs, StoreID: connections.StoreID, Holds: connections.Holds, guard: guard}
	events := record.NewBroadcaster(record.WithContext(ctx))
	defer events.Shutdown()
	if connections.Host != nil {
		env.Host = observeonly.Host(connections.Host)
		core, err := corev1client.NewForConfig(connections.Host)
		if err != nil {
			return err
		}
		events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
	}
	env.Recorder = func(component string) record.EventRecorder {
		return guardedRecorder{events.NewRecorder(connections.Scheme, corev1.EventSource{Component: component}), guard}
	}
	if err := c.Setup(env); err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return c.searchForOrphans(ctx, env) })); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
