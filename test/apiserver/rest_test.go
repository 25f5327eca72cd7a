package apiserver_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

var ctx = context.Background()

func TestListsPageSelectAndDelete(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		for i := range 5 {
			object := kind.Example(t, namespace, fmt.Sprint("n", i))
			object.SetLabels(map[string]string{"odd": fmt.Sprint(i%2 == 1)})
			harness.Check(t, access.Client.Create(ctx, object))
		}
		pages := func(options ...client.ListOption) (pages []string) {
			for list := kind.List(); len(pages) == 0 || list.GetContinue() != ""; {
				harness.Check(t, access.Client.List(ctx, list, append(options, client.InNamespace(namespace), client.Continue(list.GetContinue()))...))
				page := ""
				for _, item := range list.Items {
					page += item.GetName()
				}
				pages = append(pages, page)
			}
			return pages
		}
		expect := func(got []string, want ...string) {
			t.Helper()
			if !slices.Equal(got, want) {
				t.Errorf("got pages %q, want %q", got, want)
			}
		}
		expect(pages(client.Limit(2)), "n0n1", "n2n3", "n4")
		expect(pages(client.MatchingLabels{"odd": "true"}), "n1n3")
		expect(pages(client.MatchingFields{"metadata.name": "n2"}), "n2")
		if err := access.Client.List(ctx, kind.List(), client.MatchingFields{"spec.nothing": "x"}); !apierrors.IsBadRequest(err) {
			t.Errorf("an unknown field selector gave %v", err)
		}
		harness.Check(t, access.Client.DeleteAllOf(ctx, kind.Named("", ""), client.InNamespace(namespace), client.MatchingLabels{"odd": "false"}))
		expect(pages(), "n1n3")
	})
}

func TestWatchSendsInitialEventsThenABookmark(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		harness.Check(t, access.Client.Create(ctx, kind.Example(t, namespace, "before")))
		events, err := access.Client.Watch(ctx, kind.List(), &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{
			SendInitialEvents: new(true), AllowWatchBookmarks: true, TimeoutSeconds: new(int64(120)),
			ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		}})
		harness.Check(t, err)
		defer events.Stop()
		expect := func(eventType watch.EventType, name string) *unstructured.Unstructured {
			t.Helper()
			event := <-events.ResultChan()
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok || event.Type != eventType || object.GetName() != name || object.GroupVersionKind() != kind.GroupVersionKind {
				t.Fatalf("got %v, want %s of %q", event, eventType, name)
			}
			return object
		}
		expect(watch.Added, "before")
		if bookmark := expect(watch.Bookmark, ""); bookmark.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
			t.Errorf("the bookmark does not end the initial events: %v", bookmark)
		}
		harness.Check(t, access.Client.Create(ctx, kind.Example(t, namespace, "after")))
		expect(watch.Added, "after")
	})
}

// The resource versions come from other etcd data than this server's.
func TestWatchFromAnotherStoreIsToldToListAgain(t *testing.T) {
	curl := curler(t, standalone().Access)
	for _, version := range []string{"123456", "9000000000000000"} {
		harness.Contains(t, curl("GET", harness.MPIJob.Path("a")+"?watch=true&timeoutSeconds=20&resourceVersion="+version, "", ""), `"code":410`)
	}
}

func TestSpecAndStatusAreWrittenSeparately(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		withReason := func(object *unstructured.Unstructured, status, reason string) *unstructured.Unstructured {
			conditions := []any{map[string]any{"type": "Ready", "status": status, "reason": reason}}
			harness.Check(t, unstructured.SetNestedSlice(object.Object, conditions, "status", "conditions"))
			return object
		}
		expect := func(object *unstructured.Unstructured, generation int64, reason string) {
			t.Helper()
			if object.GetGeneration() != generation || !strings.Contains(fmt.Sprint(object.Object["status"]), "reason:"+reason) {
				t.Fatalf("want generation %d and reason %s, got %d and %v", generation, reason, object.GetGeneration(), object.Object["status"])
			}
		}
		object := withReason(kind.Example(t, namespace, "demo"), "True", "OnCreate")
		harness.Check(t, access.Client.Create(ctx, object))
		expect(object, 1, "Pending")
		harness.Check(t, access.Client.Update(ctx, withReason(kind.Edit(t, object, 1), "True", "OnUpdate")))
		expect(object, 2, "Pending")
		spec := fmt.Sprint(object.Object["spec"])
		harness.Check(t, access.Client.Status().Update(ctx, withReason(kind.Edit(t, object, 2), "True", "OnStatus")))
		expect(object, 2, "OnStatus")
		if got := fmt.Sprint(object.Object["spec"]); got != spec {
			t.Errorf("a status write changed the spec to %s", got)
		}
		err := access.Client.Status().Update(ctx, withReason(object, "true", "Misspelt"))
		harness.Contains(t, fmt.Sprint(err), "status.conditions[0].status", `"True"`)
	})
}

func TestFinalizersBlockDeletion(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		object := kind.Example(t, namespace, "demo")
		object.SetFinalizers([]string{"example.com/hold"})
		harness.Check(t, access.Client.Create(ctx, object))
		harness.Check(t, access.Client.Delete(ctx, object))
		if object = stored(t, access, object); object.GetDeletionTimestamp() == nil {
			t.Fatal("the object is not marked as deleted")
		}
		object.SetFinalizers(nil)
		harness.Check(t, access.Client.Update(ctx, object))
		harness.Check(t, access.Gone(object))
	})
}

func TestForegroundDeletionEnds(t *testing.T) {
	t.Parallel()
	// The routes are through kube-apiserver, and straight to a standalone server (one without a cluster).
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		object := harness.MPIJob.Example(t, namespace, "demo")
		harness.Check(t, access.Client.Create(ctx, object))
		harness.Check(t, access.Client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationForeground)))
		harness.Eventually(t, func() error { return access.Gone(object) })
	})
}

func TestUnknownFieldsFollowFieldValidation(t *testing.T) {
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		object := harness.KfDef.Example(t, namespace, "demo")
		harness.Check(t, unstructured.SetNestedField(object.Object, "x", "spec", "stray"))
		printed, err := access.TryKubectl(t, harness.JSON(t, object), "create", "-f", "-")
		if err == nil {
			t.Error("strict validation let an unknown field pass")
		}
		harness.Contains(t, printed, `unknown field "spec.stray"`)
		harness.Contains(t, access.Kubectl(t, harness.JSON(t, object), "create", "--validate=warn", "-f", "-"), `Warning: unknown field "spec.stray"`)
	})
}

func TestStandaloneObjectsReportAMissingClusterOrCredentials(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Env: []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}})
	createOneOfEach(t, server.Access, "anywhere")
	for i, missing := range []string{"cluster", "credentials", "credentials", "cluster"} {
		kind := harness.AllKinds[i]
		harness.Eventually(t, func() error {
			ready := server.Kubectl(t, "", "-n", "anywhere", "get", kind.String(), "demo", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")]}`)
			if !strings.Contains(ready, `"status":"False"`) || !strings.Contains(ready, missing) {
				return fmt.Errorf("%s: %s", kind.Kind, ready)
			}
			return nil
		})
	}
	server.Kubectl(t, "", "-n", "anywhere", "delete", "ml", "--all", "--timeout", "2m")
}
