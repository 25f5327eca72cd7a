package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/storage"
)

const (
	// maxPage is the page size above which counting the remaining keys costs little compared with the page.
	maxPage = 10_000
	// A count above exactCount is reused for countLifetime. The API lets remainingItemCount be an estimate.
	exactCount    = 5000
	countLifetime = 10 * time.Second
	countsKept    = 64
	// scanFactor is how many keys are read for each item of a page with a label selector. The watch cache scans faster for rarer matches.
	scanFactor = 4
)

var (
	errChanged = errors.New("the cache has another version of the object")
	errSparse  = errors.New("too few objects match the selector")
)

// pager serves a page at a cost that does not grow with the collection: its keys come from etcd's index,
// and its objects from the watch cache. The upstream storage counts all remaining keys for every page.
type pager struct {
	storage.Interface
	// cached reads from the watch cache alone.
	cached    func(ctx context.Context, key string, options storage.GetOptions, into runtime.Object) error
	index     func(ctx context.Context, from, to string, options mvcc.RangeOptions) (*mvcc.RangeResult, error)
	newObject func() runtime.Object
	// root is the prefix of every key in etcd, and resource the prefix of this kind's keys below it.
	root, resource string
	counts         *cache.LRUExpireCache
}

type keyRange struct{ from, to string }

// GetList serves pages itself, unless they have a field selector, for which the watch cache has indexes.
// It passes other lists, and any page that fails, to the upstream storage.
func (p *pager) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	limit := options.Predicate.Limit
	withoutLabels := options.Predicate
	withoutLabels.Label = labels.Everything()
	eligible := options.Recursive && withoutLabels.Empty() && options.ResourceVersion == "" && options.ResourceVersionMatch == ""
	if eligible && limit > 0 && limit <= maxPage && p.page(ctx, key, options, list) == nil {
		return nil
	}
	return p.Interface.GetList(ctx, key, options, list)
}

func (p *pager) page(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	prefix, err := storage.PrepareKey(p.resource, key, true)
	if err != nil {
		return err
	}
	prefix = p.root + prefix
	revision, from, err := storage.ValidateListOptions(prefix, p.Versioner(), options)
	if err != nil {
		return err
	}
	keys, limit := keyRange{max(from, prefix), clientv3.GetPrefixRangeEnd(prefix)}, options.Predicate.Limit
	scan := limit
	if !options.Predicate.Empty() {
		scan *= scanFactor
	}
	found, err := p.index(ctx, keys.from, keys.to, mvcc.RangeOptions{Rev: revision, Limit: scan + 1, FastKeysOnly: true})
	if err != nil {
		return err
	}
	if revision == 0 {
		revision = found.Rev
	}
	items, read, err := p.matching(ctx, found.KVs[:min(len(found.KVs), int(scan))], options.Predicate)
	if err != nil {
		return err
	}
	var token string
	var remaining *int64
	if read < len(found.KVs) {
		if len(items) < int(limit) {
			return errSparse
		}
		rest := keyRange{string(found.KVs[read-1].Key) + "\x00", keys.to}
		if token, err = storage.EncodeContinue(rest.from, p.root+key, revision); err != nil {
			return err
		}
		// The API gives no count for a list with a selector.
		if options.Predicate.Empty() {
			count, err := p.count(ctx, keys, revision)
			if err != nil {
				return err
			}
			remaining = new(max(count-limit, 1))
			p.remember(rest, *remaining)
		}
	}
	return errors.Join(meta.SetList(list, items), p.Versioner().UpdateList(list, uint64(revision), token, remaining))
}

// matching returns the first objects that match, up to the predicate's limit, and how many keys it read to find them.
func (p *pager) matching(ctx context.Context, keys []*mvccpb.KeyValue, predicate storage.SelectionPredicate) (items []runtime.Object, read int, err error) {
	items = make([]runtime.Object, 0, min(len(keys), int(predicate.Limit)))
	for ; read < len(keys) && len(items) < int(predicate.Limit); read++ {
		object, err := p.object(ctx, string(keys[read].Key), keys[read].ModRevision)
		if err != nil {
			return nil, 0, err
		}
		if matches, err := predicate.Matches(object); err != nil {
			return nil, 0, err
		} else if matches {
			items = append(items, object)
		}
	}
	return items, read, nil
}

func (p *pager) object(ctx context.Context, key string, revision int64) (runtime.Object, error) {
	object := p.newObject()
	if err := p.cached(ctx, key[len(p.root):], storage.GetOptions{ResourceVersion: "0"}, object); err != nil {
		return nil, err
	}
	if version, _ := p.Versioner().ObjectResourceVersion(object); version != uint64(revision) {
		return nil, errChanged
	}
	return object, nil
}

func (p *pager) count(ctx context.Context, keys keyRange, revision int64) (int64, error) {
	if count, known := p.counts.Get(keys); known {
		return count.(int64), nil
	}
	found, err := p.index(ctx, keys.from, keys.to, mvcc.RangeOptions{Rev: revision, CountOnly: true})
	if err != nil {
		return 0, err
	}
	p.remember(keys, int64(found.Count))
	return int64(found.Count), nil
}

func (p *pager) remember(keys keyRange, count int64) {
	if count > exactCount {
		p.counts.Add(keys, count, countLifetime)
	}
}
