// Package sagemaker holds the controllers of HostingDeployment and HyperparameterTuningJob.
// They share one reconciler, which manages the finalizer, the status, retries and polling.
// The calls that each kind makes are decided in internal/sagemaker/hosting and internal/sagemaker/tuning.
package sagemaker

import (
	"context"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// workers is high so that calls which hang until their deadline do not delay other objects.
const workers = 64

// edited ignores the reconciler's own status writes, which would bypass its backoff.
var edited = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, obj := e.ObjectOld, e.ObjectNew
	return old.GetGeneration() != obj.GetGeneration() || old.GetUID() != obj.GetUID() || len(obj.GetFinalizers()) < len(old.GetFinalizers())
}}

// SetupHostingDeployment returns the HostingDeployment controller.
func SetupHostingDeployment(connector *sagemaker.Connector) controllers.Setup {
	return setup(hosting.Kind, connector)
}

// SetupTuningJob returns the HyperparameterTuningJob controller.
func SetupTuningJob(connector *sagemaker.Connector) controllers.Setup {
	return setup(tuning.Kind, connector)
}

func setup[T client.Object](kind lifecycle.Kind[T], connector *sagemaker.Connector) controllers.Setup {
	return func(env controllers.Environment) error {
		mgr := env.Manager
		uncached, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
		if err != nil {
			return err
		}
		host, err := sagemaker.NewHostReader(env.Host)
		if err != nil {
			return err
		}
		deps := lifecycle.Dependencies{Connector: connector, APIReader: uncached, StoreID: env.StoreID, Host: host, Clock: clock.RealClock{}}
		// One read is enough, because a recovery begins only while the controllers are stopped.
		if deps.StoreRecovered, err = env.Holds.HasRecovered(context.Background()); err != nil {
			return err
		}
		poller := NewPoller(kind.List, deps.Clock)
		polls := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			enqueue := func(key client.ObjectKey) { queue.Add(reconcile.Request{NamespacedName: key}) }
			go wait.UntilWithContext(ctx, func(ctx context.Context) { go poller.Poll(ctx, enqueue) }, connector.PollInterval)
			return nil
		})
		return env.Complete(builder.ControllerManagedBy(mgr).Named(kind.Name).
			For(kind.New(), builder.WithPredicates(edited)).
			WatchesRawSource(polls).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers, LogConstructor: controllers.LogConstructor(kind.Name)}),
			&Reconciler[T]{Dependencies: deps, Kind: kind, Client: uncached, Poller: poller, Recorder: env.Recorder(kind.Name + "-controller")})
	}
}
