package apply

import (
	"context"
	"crypto/sha256"
	"slices"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Cache lets a sync skip the objects that have not changed since the last one. Losing it only costs time.
type Cache struct {
	synced map[key]synced
	// namespaceLabels are the labels that were last requested for the KfDef's namespace.
	namespaceLabels labels.Set
}

// synced describes an object that matched its manifest.
type synced struct {
	digest          [sha256.Size]byte
	resourceVersion string
	health          *Problem
	warning         string
	// repairs limits how often drift is corrected.
	repairs *rate.Limiter
}

// Sync applies or deletes a KfDef's objects once, impersonating status.actingIdentity. It keeps status.inventory up to date.
type Sync struct {
	// Secrets reads the Secrets of the KfDef's namespace.
	Secrets corev1client.SecretInterface
	// Redact hides secret values in the names that are logged.
	Redact func(string) string
	// RetryFailedJobs creates a failed job again after its TTL has deleted it.
	RetryFailedJobs bool
	// Retained lists the objects that left the inventory without being deleted.
	Retained []Retained
	// Warnings are keyed by application.
	Warnings map[string][]string

	kfdef  *kfdefv1.KfDef
	client clusterClient
	// serverMetadata, serverObjects and kfdefs read with the server's identity.
	serverMetadata metadata.Interface
	serverObjects  dynamic.Interface
	kfdefs         client.Reader
	isDryRun       bool
	catalog        catalog
	cache          *Cache
	// inventory indexes status.inventory.
	inventory    map[key]kfdefv1.InventoryEntry
	applications applicationSet
	// unconfirmed has a problem if a prune waits for confirmation.
	unconfirmed []Problem
	// unblocked has the objects for which a conflicting object that is no longer rendered was pruned.
	unblocked sets.Set[key]
	// graphs has the owner references of each namespace. cascades has, only in a dry run, what the garbage collector
	// would delete with each pruned object.
	graphs   map[string]ownerGraph
	cascades map[key][]kfdefv1.ObjectReference
}

// NewSync returns a sync for a KfDef that has status.actingIdentity set.
func (c *Cluster) NewSync(kfdef *kfdefv1.KfDef, cache *Cache) (*Sync, error) {
	identity := kfdef.Status.ActingIdentity
	user, err := c.impersonate(rest.ImpersonationConfig{UserName: identity.Username, UID: identity.UID, Groups: identity.Groups, Extra: identity.Extra})
	if err != nil {
		return nil, err
	}
	return c.newSync(kfdef, cache, user, user.core), nil
}

func (c *Cluster) newSync(kfdef *kfdefv1.KfDef, cache *Cache, objects clusterClient, core corev1client.SecretsGetter) *Sync {
	s := &Sync{
		Secrets: core.Secrets(kfdef.Namespace), Redact: func(text string) string { return text },
		kfdef: kfdef, client: objects, serverMetadata: c.serverMetadata, serverObjects: c.serverObjects, kfdefs: c.kfdefs, cache: cache, inventory: map[key]kfdefv1.InventoryEntry{},
		unblocked: sets.New[key](), graphs: map[string]ownerGraph{}, cascades: map[key][]kfdefv1.ObjectReference{},
	}
	if cache.synced == nil {
		cache.synced = map[key]synced{}
	}
	for _, entry := range kfdef.Status.Inventory {
		s.inventory[keyOf(entry.ObjectReference)] = entry
	}
	return s
}

// log records a write or a decision about an object. A dry run logs nothing.
func (s *Sync) log(ctx context.Context, message string, object kfdefv1.ObjectReference) {
	if !s.isDryRun {
		klog.FromContext(ctx).Info(message, "target", s.Redact(Describe(object)), "as", s.kfdef.Status.ActingIdentity.Username)
	}
}

// record puts an entry in the inventory, and reports whether that changed it.
func (s *Sync) record(entry kfdefv1.InventoryEntry) bool {
	id, list := keyOf(entry.ObjectReference), &s.kfdef.Status.Inventory
	old, known := s.inventory[id]
	s.inventory[id] = entry
	if !known {
		*list = append(*list, entry)
	} else if old != entry {
		(*list)[slices.Index(*list, old)] = entry
	}
	return old != entry
}

func (s *Sync) forget(entry kfdefv1.InventoryEntry) {
	delete(s.inventory, keyOf(entry.ObjectReference))
	delete(s.cache.synced, keyOf(entry.ObjectReference))
	s.kfdef.Status.Inventory = slices.DeleteFunc(s.kfdef.Status.Inventory, func(other kfdefv1.InventoryEntry) bool { return other == entry })
}
