package mpijob

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// cachePatience bounds the wait for a child that the cache may never show, as when a webhook has removed its labels.
const cachePatience = 15 * time.Second

// unseen is a client that remembers the children which it has created, until the cache shows them.
// A pass before that is harmless, but would only have each of them refused as a duplicate.
type unseen struct {
	client.Client
	now func() time.Time

	mu    sync.Mutex
	byJob map[client.ObjectKey]*awaited
}

type awaited struct {
	children sets.Set[childKey]
	until    time.Time
}

type childKey struct {
	kind reflect.Type
	name string
}

func newUnseen(host client.Client, now func() time.Time) *unseen {
	return &unseen{Client: host, now: now, byJob: map[client.ObjectKey]*awaited{}}
}

// jobOf goes by label, since the launcher's pods are owned by its Job.
func jobOf(child client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: child.GetNamespace(), Name: child.GetLabels()[v2beta1.JobNameLabel]}
}

func keyOf(child client.Object) childKey { return childKey{reflect.TypeOf(child), child.GetName()} }

// Create takes note first, since the cache may be faster than the answer.
func (u *unseen) Create(ctx context.Context, child client.Object, options ...client.CreateOption) error {
	// PodGroups are not cached.
	if _, uncached := child.(runtime.Unstructured); !uncached {
		u.expect(child)
	}
	err := u.Client.Create(ctx, child, options...)
	if err != nil {
		u.forget(child)
	}
	return err
}

func (u *unseen) expect(child client.Object) {
	u.mu.Lock()
	defer u.mu.Unlock()
	job := jobOf(child)
	if u.byJob[job] == nil {
		u.byJob[job] = &awaited{children: sets.New[childKey]()}
	}
	u.byJob[job].children.Insert(keyOf(child))
	u.byJob[job].until = u.now().Add(cachePatience)
}

func (u *unseen) forget(child client.Object) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if job := u.byJob[jobOf(child)]; job != nil && job.children.Delete(keyOf(child)).Len() == 0 {
		delete(u.byJob, jobOf(child))
	}
}

// wait returns how much longer the cache may take, or zero.
func (u *unseen) wait(job client.ObjectKey) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if waiting := u.byJob[job]; waiting != nil {
		if left := waiting.until.Sub(u.now()); left > 0 {
			return left
		}
		delete(u.byJob, job)
	}
	return 0
}

// holdBack puts a job's passes off while it has unseen children. The last one's event brings on the next.
func (u *unseen) holdBack(next reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if left := u.wait(request.NamespacedName); left > 0 {
			return reconcile.Result{RequeueAfter: left}, nil
		}
		return next.Reconcile(ctx, request)
	}
}
