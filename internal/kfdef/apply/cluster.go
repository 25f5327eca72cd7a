package apply

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const requestTimeout = 40 * time.Second

// Cluster is the cluster that KfDefs install into. The server uses its own identity only for discovery, and to read metadata and autoscalers.
type Cluster struct {
	config         *rest.Config
	discovery      discovery.ServerResourcesInterfaceWithContext
	serverMetadata metadata.Interface
	serverObjects  dynamic.Interface
	kfdefs         client.Reader
	watcher        *watcher
}

// NewCluster connects to the cluster. kfdefs must be uncached: it decides who owns an object.
func NewCluster(host *rest.Config, kfdefs client.Reader) (*Cluster, error) {
	c := &Cluster{config: rest.CopyConfig(host), kfdefs: kfdefs}
	// Warnings can quote the values of an object, and would be logged.
	c.config.WarningHandlerWithContext = rest.NoWarnings{}
	withoutTimeout, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	c.watcher = &watcher{client: withoutTimeout, watches: map[schema.GroupVersionResource]*watch{}}
	c.config.Timeout = requestTimeout
	if c.serverMetadata, err = metadata.NewForConfig(c.config); err != nil {
		return nil, err
	}
	if c.serverObjects, err = dynamic.NewForConfig(c.config); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfig(c.config)
	return c, err
}

// Watch calls notify for each KfDef whose objects change, until ctx ends. It must be called before the first sync.
func (c *Cluster) Watch(ctx context.Context, notify func(types.NamespacedName)) {
	c.watcher.ctx, c.watcher.notify = ctx, notify
}

// Forget ends the watches that only this KfDef needs.
func (c *Cluster) Forget(kfdef types.NamespacedName) { c.watcher.setWatches(kfdef, nil) }
