package storage_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func isFull(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code == http.StatusInsufficientStorage
}

func withPadding(object *unstructured.Unstructured, n int) *unstructured.Unstructured {
	object.SetAnnotations(map[string]string{"padding": strings.Repeat("x", 200_000), "n": fmt.Sprint(n)})
	return object
}

// fill has eight clients create and update objects until each has had four 507s, and checks every response against the store.
func fill(t *testing.T, access *harness.Access) {
	var clients sync.WaitGroup
	var rejected atomic.Int32
	for i := range 8 {
		updated := harness.Create(t, access, harness.KfDef.Example(t, "default", fmt.Sprint("updated", i)))
		clients.Go(func() {
			for n, full := 0, 0; full < 4 && n < 1000; n++ {
				object := withPadding(updated.DeepCopy(), n)
				object.SetResourceVersion("")
				var err error
				if n%2 == 0 {
					object.SetName(fmt.Sprintf("created%d-%d", i, n))
					err = access.Client.Create(ctx, object)
				} else {
					err = access.Client.Patch(ctx, object, client.Merge)
				}
				if isFull(err) {
					full++
					rejected.Add(1)
				} else if err != nil {
					t.Errorf("writing %s: %v", object.GetName(), err)
					return
				}
				stored := harness.KfDef.Named("default", object.GetName())
				if getErr := client.IgnoreNotFound(access.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored)); getErr != nil {
					t.Error(getErr)
				} else if isStored := stored.GetAnnotations()["n"] == fmt.Sprint(n); isStored != (err == nil) {
					t.Errorf("write %d of %s returned %v, and is stored: %t", n, object.GetName(), err, isStored)
				}
			}
		})
	}
	clients.Wait()
	if rejected.Load() != 32 {
		t.Errorf("%d writes were rejected, want 32", rejected.Load())
	}
}

func TestA507MeansThatNothingWasWritten(t *testing.T) {
	t.Parallel()
	t.Run("external", func(t *testing.T) {
		_, endpoint := harness.StartEtcd(t, 1, "--quota-backend-bytes", fmt.Sprint(8<<20))
		fill(t, harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--etcd-servers", endpoint)}).Access)
	})
	t.Run("embedded", func(t *testing.T) {
		server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--store-quota", "8Mi")})
		fill(t, server.Access)
	})
}

// The runbook is docs/operations.md, and follow runs the commands under one of its headings.
func TestRunbookFreesSpace(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--store-quota", "4Mi")})
	const succeeded = `{"status":{"conditions":[{"type":"Succeeded","status":"True","reason":"MPIJobSucceeded","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`
	var err error
	for n := 0; err == nil && n < 1000; n++ {
		job := withPadding(harness.MPIJob.Example(t, "default", fmt.Sprint("n", n)), n)
		if err = server.Client.Create(ctx, job); err == nil {
			err = server.Client.Status().Patch(ctx, job, client.RawPatch("application/merge-patch+json", []byte(succeeded)))
		}
	}
	if !isFull(err) {
		t.Fatalf("got %v, want a 507", err)
	}
	harness.Contains(t, newRunbook(t, server.Access).follow("Free space"), `"n0" deleted`)
	harness.Create(t, server.Access, withPadding(harness.MPIJob.Example(t, "default", "afterwards"), 0))
}
