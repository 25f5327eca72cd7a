// Package objectmetrics exports metrics about stored objects, as kube-state-metrics does for built-in kinds.
// Only the leader exports them, so a sum over replicas counts each object once.
package objectmetrics

import (
	"context"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// Controller returns the exporter of one kind.
func Controller(kind *kinds.Kind) controllers.Controller {
	// Secondary means that this is not the main controller of the kind.
	return controllers.Controller{Kind: kind, Secondary: true, Setup: func(env controllers.Environment) error {
		return env.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return export(ctx, env.Manager, kind) }))
	}}
}

func export(ctx context.Context, mgr manager.Manager, kind *kinds.Kind) error {
	// The cache holds samples in place of objects, so that it needs little memory.
	samples, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultTransform: func(object any) (any, error) {
			if full, ok := object.(kinds.Object); ok {
				return newSample(kind, full), nil
			}
			return object, nil
		},
	})
	if err != nil {
		return err
	}
	informer, err := samples.GetInformer(ctx, kind.New())
	if err != nil {
		return err
	}
	c := newCollector(kind.Kind, time.Now)
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, isInInitialList bool) { c.observe(object.(*sample), isInInitialList) },
		UpdateFunc: func(_, object any) { c.observe(object.(*sample), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			c.forget(object.(*sample))
		},
	}); err != nil {
		return err
	}
	if err := legacyregistry.Registerer().Register(c); err != nil {
		return err
	}
	defer legacyregistry.Registerer().Unregister(c)
	return samples.Start(ctx)
}
