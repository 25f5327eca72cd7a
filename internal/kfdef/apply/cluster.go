package apply

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const requestTimeout = 40 * time.Second

// Cluster is the host. As itself, the server only discovers, watches metadata and looks at a KfDef's namespace.
type Cluster struct {
	config    *rest.Config
	discovery discovery.ServerResourcesInterfaceWithContext
	own       metadata.Interface
	kfdefs    client.Reader
	watcher   *watcher
}

// NewCluster connects to the host. kfdefs must be uncached: it decides who owns an object.
func NewCluster(host *rest.Config, kfdefs client.Reader) (*Cluster, error) {
	c := &Cluster{config: rest.CopyConfig(host), kfdefs: kfdefs}
	// Warnings can quote the values of an object, and would be logged.
	c.config.WarningHandlerWithContext = rest.NoWarnings{}
	unhurried, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	c.watcher = &watcher{client: unhurried, watches: map[schema.GroupVersionResource]*watch{}}
	c.config.Timeout = requestTimeout
	if c.own, err = metadata.NewForConfig(c.config); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfig(c.config)
	return c, err
}

// Watch has notify called, until ctx ends, for each KfDef whose objects change. It must come before the first pass.
func (c *Cluster) Watch(ctx context.Context, notify func(types.NamespacedName)) {
	c.watcher.ctx, c.watcher.notify = ctx, notify
}

// Forget ends the watches that only this KfDef needs.
func (c *Cluster) Forget(kfdef types.NamespacedName) { c.watcher.want(kfdef, nil) }

// Memory lets a pass skip the objects that have not changed since the last. It is lost without harm.
type Memory struct {
	settled           map[key]settled
	namespaceLabelled bool
}

// settled is an object that was found as rendered.
type settled struct {
	digest          [sha256.Size]byte
	resourceVersion string
	health          *Problem
	// repairs limits how often drift is undone.
	repairs *rate.Limiter
}

// Pass is one visit to the cluster as a KfDef's acting identity. It keeps the KfDef's status.inventory up to date.
type Pass struct {
	// Secrets are those of the KfDef's namespace.
	Secrets corev1client.SecretInterface
	// Spared has the objects that left the inventory without being deleted.
	Spared []Spared

	kfdef  *kfdefv1.KfDef
	access access
	// own and kfdefs read as the server.
	own    metadata.Interface
	kfdefs client.Reader
	// discreet keeps the names in kfdefs from someone who may have no right to them.
	discreet bool
	catalog  catalog
	memory   *Memory
	// inventory indexes status.inventory.
	inventory map[key]kfdefv1.InventoryEntry
}

// Begin starts a pass for a KfDef that has an acting identity.
func (c *Cluster) Begin(kfdef *kfdefv1.KfDef, memory *Memory) (*Pass, error) {
	identity := kfdef.Status.ActingIdentity
	user, err := c.as(rest.ImpersonationConfig{UserName: identity.Username, UID: identity.UID, Groups: identity.Groups, Extra: identity.Extra})
	if err != nil {
		return nil, err
	}
	return c.newPass(kfdef, memory, user, user.core), nil
}

func (c *Cluster) newPass(kfdef *kfdefv1.KfDef, memory *Memory, access access, core corev1client.SecretsGetter) *Pass {
	p := &Pass{
		Secrets: core.Secrets(kfdef.Namespace), kfdef: kfdef, access: access, own: c.own, kfdefs: c.kfdefs,
		memory: memory, inventory: map[key]kfdefv1.InventoryEntry{},
	}
	if memory.settled == nil {
		memory.settled = map[key]settled{}
	}
	for _, entry := range kfdef.Status.Inventory {
		p.inventory[keyOf(entry.ObjectReference)] = entry
	}
	return p
}

// record puts an entry in the inventory, and reports whether that changed it.
func (p *Pass) record(entry kfdefv1.InventoryEntry) bool {
	id, list := keyOf(entry.ObjectReference), &p.kfdef.Status.Inventory
	old, known := p.inventory[id]
	p.inventory[id] = entry
	if !known {
		*list = append(*list, entry)
	} else if old != entry {
		(*list)[slices.Index(*list, old)] = entry
	}
	return old != entry
}

func (p *Pass) forget(entry kfdefv1.InventoryEntry) {
	delete(p.inventory, keyOf(entry.ObjectReference))
	delete(p.memory.settled, keyOf(entry.ObjectReference))
	p.kfdef.Status.Inventory = slices.DeleteFunc(p.kfdef.Status.Inventory, func(other kfdefv1.InventoryEntry) bool { return other == entry })
}
