package plugin

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/mlplane/mlplane/internal/status/statustree"
)

// resourceCache holds the objects of one resource, and the ListWatch that updates them.
type resourceCache struct {
	kind    string
	example runtime.Object
	source  *cache.ListWatch
	store   cache.Store
}

// children are the pods and other objects created for an object, limited to those that the user may list.
type children struct {
	caches []*resourceCache
	notes  []string
}

func (c *children) list() []statustree.Child {
	var all []statustree.Child
	for _, f := range c.caches {
		for _, object := range f.store.List() {
			all = append(all, statustree.Child{Kind: f.kind, Object: object.(metav1.Object)})
		}
	}
	return all
}

// childrenOf lists an object's children once. It returns none for a kind that reports its children in its status.
func (s *session) childrenOf(ctx context.Context, t target) (*children, error) {
	found := &children{}
	if t.kind.ChildSelector == nil {
		return found, nil
	}
	caches, err := s.childCaches(t)
	if err != nil {
		return nil, err
	}
	var hidden []string
	for _, f := range caches {
		list, err := f.source.ListWithContext(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsForbidden(err):
			hidden = append(hidden, f.kind+"s")
		case apierrors.IsNotFound(err):
			// mlplane does not serve pods and other built-in resources to a client that connects to it directly.
		case err != nil:
			return nil, fmt.Errorf("listing the %ss of %s: %w", f.kind, t, err)
		default:
			f.store = cache.NewStore(cache.MetaNamespaceKeyFunc)
			if err := meta.EachListItem(list, func(object runtime.Object) error { return f.store.Add(object) }); err != nil {
				return nil, err
			}
			found.caches = append(found.caches, f)
		}
	}
	if len(hidden) > 0 {
		found.notes = []string{"not shown, since you may not list them: " + strings.Join(hidden, ", ")}
	}
	return found, nil
}

func (s *session) childCaches(t target) ([]*resourceCache, error) {
	config, err := s.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	selector := t.kind.ChildSelector(t.name).String()
	var caches []*resourceCache
	for _, resource := range t.kind.ChildResources {
		f := &resourceCache{
			kind: strings.TrimSuffix(resource.Resource, "s"), example: &metav1.PartialObjectMetadata{},
			source: withLabels(metadataClient.Resource(resource).Namespace(t.namespace), selector),
		}
		if resource.GroupResource() == corev1.Resource("pods") {
			f.example, f.source = &corev1.Pod{}, withLabels(core.Pods(t.namespace), selector)
		}
		caches = append(caches, f)
	}
	return caches, nil
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func withLabels[List runtime.Object](client listWatcher[List], selector string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return client.Watch(ctx, options)
		},
	}
}
