package genericregistry

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
)

// Storage is the etcd-backed REST storage of one kind.
type Storage struct {
	Kind
	// Routes holds the resource and its subresources by path. Every version serves the same ones.
	Routes map[string]rest.Storage

	// VerifyStore, if set, fails if etcd's data has been replaced while the server runs. It is called after every
	// operation, so that a result from the wrong store never reaches a client. It must be set before the server starts.
	VerifyStore func(context.Context) error

	store          *registry.Store
	corrupt        *corruptObjects
	lastWrite      atomic.Int64
	adopt          importHook
	newPlaceholder func(Placeholder, time.Time) runtime.Object
	readyReason    func(metav1.Object) string
}

// LastWrite returns the etcd revision after this process last wrote an object of the kind, or 0.
func (s *Storage) LastWrite() int64 { return s.lastWrite.Load() }

// NewStorage implements Kind.
func (d *Definition[T, Spec, Status]) NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (*Storage, error) {
	options, err := getter.GetRESTOptions(d.Names.Resource(), nil)
	if err != nil {
		return nil, err
	}
	config := *options.StorageConfig
	// corrupt replaces each stored value that cannot be decoded with a placeholder: a stub with a name and no spec.
	corrupt := &corruptObjects{
		Codec: config.Codec, Transformer: cmp.Or(config.Transformer, identity.NewEncryptCheckTransformer()),
		names: d.Names, objectType: reflect.TypeFor[*hub[T, Spec, Status]](), newPlaceholder: d.newPlaceholder,
	}
	config.Codec, config.Transformer = corrupt, sizeLimiter{corrupt}
	options.StorageConfig = &config

	rules := strategy[T, Spec, Status]{scheme, names.SimpleNameGenerator, d}
	s := &Storage{Kind: d, corrupt: corrupt, adopt: d.adopt, newPlaceholder: d.newPlaceholder, readyReason: d.readyReason}
	main := &registry.Store{
		BeginUpdate:               rules.checkLimits,
		NewFunc:                   func() runtime.Object { return &hub[T, Spec, Status]{} },
		NewListFunc:               func() runtime.Object { return &hubList[T, Spec, Status]{} },
		DefaultQualifiedResource:  d.Names.Resource(),
		SingularQualifiedResource: schema.GroupResource{Group: d.Names.Group, Resource: strings.ToLower(d.Names.Kind)},
		PredicateFunc:             d.predicate,
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		ResetFieldsStrategy:       rules,
		TableConvertor:            printer[T, Spec, Status]{d.Columns},
	}
	if err := main.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: d.selectableValues, Indexers: d.indexers()}); err != nil {
		return nil, fmt.Errorf("opening storage for %s: %w", d.Names.Resource(), err)
	}
	main.Storage.Storage = noSpaceExplainer{main.Storage.Storage}
	main.Storage.Storage = checkedStorage{main.Storage.Storage, s}
	status := *main
	status.UpdateStrategy = statusStrategy[T, Spec, Status]{rules}
	status.ResetFieldsStrategy = statusStrategy[T, Spec, Status]{rules}

	s.store = main
	s.Routes = map[string]rest.Storage{
		d.Names.Plural:             &mainREST{main, d.Names, d.withAdmitDelete},
		d.Names.Plural + "/status": &statusREST{&status},
	}
	if d.Subresources != nil {
		for name, storage := range d.Subresources(objects[T, Spec, Status]{main, d.Names.Kind}) {
			s.Routes[d.Names.Plural+"/"+name] = storage
		}
	}
	return s, nil
}

// Close stops the watch cache and closes the connection to etcd.
func (s *Storage) Close() { s.store.Destroy() }
