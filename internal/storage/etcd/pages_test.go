package etcd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
)

// upstream counts the lists that the pager passes on.
type upstream struct {
	storage.Interface
	lists int
}

func (l *upstream) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	l.lists++
	return l.Interface.GetList(ctx, key, options, list)
}

type pagedStore struct {
	*pager
	upstream *upstream
	t        *testing.T
	selector labels.Selector
}

func openPaged(t *testing.T) pagedStore {
	member, err := StartEmbedded(t.Context(), filepath.Join(t.TempDir(), "etcd"), 1<<30)
	must(t, err)
	t.Cleanup(member.Close)
	version := corev1.SchemeGroupVersion
	codec := scheme.Codecs.CodecForVersions(scheme.Codecs.LegacyCodec(version), scheme.Codecs.UniversalDeserializer(), version, version)
	opened, stop, err := member.OpenStorage(storagebackend.NewDefaultConfig("/root", codec).ForResource(corev1.Resource("configmaps")), "/maps",
		func(object runtime.Object) (string, error) { return storage.NamespaceKeyFunc("/maps/", object) },
		func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} },
		storage.DefaultNamespaceScopedAttr, nil, nil)
	must(t, err)
	t.Cleanup(stop)
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return opened.ReadinessCheck() == nil, nil }))
	s := pagedStore{opened.(*pager), &upstream{Interface: opened.(*pager).Interface}, t, labels.Everything()}
	s.Interface = s.upstream
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// toggle creates an object, or deletes it if it exists.
func (s pagedStore) toggle(namespace string, number int) error {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(number)}}
	object.Labels = map[string]string{"parity": fmt.Sprint(number % 2), "number": object.Name}
	key := "/maps/" + namespace + "/" + object.Name
	if err := s.Create(s.t.Context(), key, object, nil, 0); !storage.IsExist(err) {
		return err
	}
	return s.Delete(s.t.Context(), key, object, nil, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{})
}

func (s pagedStore) list(from storage.Interface, key string, limit int64, token string) *corev1.ConfigMapList {
	s.t.Helper()
	list, predicate := &corev1.ConfigMapList{}, storage.Everything
	predicate.Limit, predicate.Continue, predicate.Label, predicate.GetAttrs = limit, token, s.selector, storage.DefaultNamespaceScopedAttr
	must(s.t, from.GetList(s.t.Context(), key, storage.ListOptions{Recursive: true, Predicate: predicate}, list))
	return list
}

func TestPagesMatchUpstreamDespiteWritesBetweenThem(t *testing.T) {
	for _, text := range []string{"", "parity=1", "number in (3, 11)", "absent"} {
		t.Run(text, func(t *testing.T) {
			selector, err := labels.Parse(text)
			must(t, err)
			comparePages(t, selector)
		})
	}
}

func comparePages(t *testing.T, selector labels.Selector) {
	s, random := openPaged(t), rand.New(rand.NewPCG(1, 2))
	s.selector = selector
	namespaces := []string{"a", "a-b", "ab"}
	write := func(times int) {
		for range times {
			must(t, s.toggle(namespaces[random.IntN(len(namespaces))], random.IntN(12)))
		}
	}
	write(30)
	pages := 0
	for _, key := range []string{"/maps", "/maps/a", "/maps/ab", "/maps/empty"} {
		for limit := range int64(8) {
			for token, more := "", true; more; more = token != "" {
				want := s.list(s.upstream.Interface, key, limit+1, token)
				if difference := cmp.Diff(want, s.list(s, key, limit+1, token)); difference != "" {
					t.Fatalf("%s, limit %d: %s", key, limit+1, difference)
				}
				pages, token = pages+1, want.Continue
				write(random.IntN(4))
			}
		}
	}
	if passed := s.upstream.lists; passed == 0 || passed > pages/2 {
		t.Errorf("the upstream storage served %d of %d pages; it should get only those with changed objects or few matches", passed, pages)
	}
}

func TestALargeCountIsReusedAndASmallOneIsExact(t *testing.T) {
	const stored, limit = exactCount + 300, 200
	s := openPaged(t)
	var writers errgroup.Group
	writers.SetLimit(100)
	for number := range stored {
		writers.Go(func() error { return s.toggle("a", number) })
	}
	must(t, writers.Wait())
	s.counts = cache.NewLRUExpireCacheWithClock(countsKept, clocktesting.NewFakeClock(time.Now()))
	remaining := func() (counts [3]int64) {
		s.list(s.upstream.Interface, "/maps", 1, "") // This waits for the cache.
		token := ""
		for i := range counts {
			page := s.list(s, "/maps", limit, token)
			counts[i], token = *page.RemainingItemCount, page.Continue
		}
		return counts
	}
	if got, want := remaining(), [3]int64{stored - limit, stored - 2*limit, stored - 3*limit}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	must(t, s.toggle("z", 0))
	if got, want := remaining(), [3]int64{stored - limit, stored - 2*limit, stored - 3*limit + 1}; got != want {
		t.Errorf("after a create: got %v, want %v", got, want)
	}
}
