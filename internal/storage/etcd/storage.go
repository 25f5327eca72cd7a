package etcd

import (
	"context"
	"path"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

type compactor interface {
	etcd3.Compactor
	Stop()
}

// readKeys reads the member's key index. It can skip the count of the keys beyond a limit, which etcd's API cannot.
func (e *Embedded) readKeys(ctx context.Context, from, to string, options mvcc.RangeOptions) (*mvcc.RangeResult, error) {
	if err := e.awaitCommitted(ctx); err != nil {
		return nil, err
	}
	return e.member.Server.KV().Range(ctx, []byte(from), []byte(to), options)
}

// connectDirectly creates the client that all kinds share, and starts compacting.
func (e *Embedded) connectDirectly() error {
	config, err := clientConfig(e.Transport())
	if err != nil {
		return err
	}
	if e.client, err = kubernetes.New(config); err != nil {
		return err
	}
	e.kvServer = v3rpc.NewKVServer(e.member.Server)
	kv := directKV{KVClient: clientv3.RetryKVClient(e.client.Client), member: e.kvServer, awaitCommitted: e.awaitCommitted, hasRoom: e.hasRoom}
	if e.config.Peers != nil {
		kv.leaderChanged = e.member.Server.LeaderChangedNotify
		e.client.Watcher = throttledWatcher{e.client.Watcher, e.member.Server}
	}
	e.client.KV = etcd3.NewETCDLatencyTracker(clientv3.NewKVFromKVClient(kv, e.client.Client))
	e.compactor = etcd3.NewCompactor(e.client.Client, storagebackend.DefaultCompactInterval, clock.RealClock{}, func() {})
	return nil
}

// OpenStorage opens the upstream etcd3 storage and watch cache on the direct client. The upstream factory accepts no client.
func (e *Embedded) OpenStorage(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	stored, closeStored, err := e.openUncached(config, prefix, newObject, newList)
	if err != nil {
		return nil, nil, err
	}
	cached, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage: stored, Versioner: stored.Versioner(), Codec: config.Codec, EventsHistoryWindow: config.EventsHistoryWindow,
		GroupResource: config.GroupResource, ResourcePrefix: prefix, KeyFunc: key, NewFunc: newObject, NewListFunc: newList,
		GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
	})
	if err != nil {
		closeStored()
		return nil, nil, err
	}
	both := cacher.NewCacheDelegator(cached, stored)
	paged := &pager{
		Interface: both, cached: cached.Get, index: e.readKeys, newObject: newObject,
		root: strings.TrimSuffix(path.Join("/", config.Prefix), "/"), resource: prefix, counts: utilcache.NewLRUExpireCache(countsKept),
	}
	return paged, sync.OnceFunc(func() {
		both.Stop()
		cached.Stop()
		closeStored()
	}), nil
}

func (e *Embedded) openUncached(config *storagebackend.ConfigForResource, prefix string, newObject, newList func() runtime.Object) (storage.Interface, func(), error) {
	versioner, transformer := storage.APIObjectVersioner{}, config.Transformer
	if transformer == nil {
		transformer = identity.NewEncryptCheckTransformer()
	}
	stored, err := etcd3.New(e.client, e.compactor, config.Codec, newObject, newList, config.Prefix, prefix, config.GroupResource,
		etcd3.WithCorruptObjErrorHandlingTransformer(transformer), config.LeaseManagerConfig,
		etcd3.WithCorruptObjErrorHandlingDecoder(etcd3.NewDefaultDecoder(config.Codec, versioner)), versioner)
	if err != nil {
		return nil, nil, err
	}
	return etcd3.NewStoreWithUnsafeCorruptObjectDeletion(stored, config.GroupResource), stored.Close, nil
}

// connect returns a client for the server's own keys, such as locks, under a prefix. Its writes are exempt from the quota.
func (e *Embedded) connect(prefix string) (*Client, error) {
	return Connect(storagebackend.Config{Transport: e.Transport(), Prefix: prefix})
}
