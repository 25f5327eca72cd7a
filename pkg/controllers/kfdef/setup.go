// Package kfdef is the controller that installs what KfDefs describe.
package kfdef

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	controllerruntime "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/pkg/controllers"
)

const (
	// workers mostly wait for sources and webhooks, so there are many: a slow KfDef must not delay another.
	workers = 64
	// debounceDelay combines a burst of changes into one reconcile.
	debounceDelay = 200 * time.Millisecond
	minRetryDelay = 250 * time.Millisecond
	maxRetryDelay = 30 * time.Second
)

// Setup returns the controller.
func Setup(options *kfdef.Options) controllers.Setup {
	return func(env controllers.Environment) (err error) {
		r := &reconciler{
			client: env.Manager.GetClient(), reader: env.Manager.GetAPIReader(), events: env.Recorder("kfdef-controller"),
			caches: caches{byName: map[types.NamespacedName]*cache{}},
		}
		onErrors := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minRetryDelay, maxRetryDelay)
		build := builder.ControllerManagedBy(env.Manager).Named("kfdef").
			For(&kfdefv1.KfDef{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: r.onUpdate})).
			WithOptions(controllerruntime.Options{MaxConcurrentReconciles: workers, RateLimiter: onErrors, LogConstructor: controllers.LogConstructor("kfdef")})
		if env.Host == nil {
			return env.Complete(build, r)
		}
		if r.renderer, err = options.Renderer(env.DataDir, env.Host); err != nil {
			return err
		}
		if r.cluster, err = apply.NewCluster(env.Host, r.reader); err != nil {
			return err
		}
		return env.Complete(build.WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.cluster.Watch(ctx, func(name types.NamespacedName) {
				queue.AddAfter(reconcile.Request{NamespacedName: name}, debounceDelay)
			})
			return nil
		})), r)
	}
}

// onUpdate ignores writes to the status, and cancels the reconcile of a spec that has been changed or deleted.
func (r *reconciler) onUpdate(update event.UpdateEvent) bool {
	old, current := update.ObjectOld, update.ObjectNew
	if old.GetGeneration() != current.GetGeneration() || old.GetUID() != current.GetUID() {
		r.caches.interrupt(current)
		return true
	}
	changed := func(annotation string) bool {
		return old.GetAnnotations()[annotation] != current.GetAnnotations()[annotation]
	}
	return changed(kfdefv1.RefetchAnnotation) || changed(kfdefv1.ConfirmPruneAnnotation) ||
		!equality.Semantic.DeepEqual(old.(*kfdefv1.KfDef).Status.ActingIdentity, current.(*kfdefv1.KfDef).Status.ActingIdentity) ||
		len(old.GetFinalizers()) > len(current.GetFinalizers())
}
