package apiserver_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func httpClient(t *testing.T, access *harness.Access) *http.Client {
	requests, err := rest.HTTPClientFor(access.Config)
	harness.Check(t, err)
	return requests
}

// unreadWatch opens a watch of jobs, and leaves reading it to the caller.
func unreadWatch(t *testing.T, access *harness.Access, namespace string) io.Reader {
	response, err := httpClient(t, access).Get(access.Config.Host + harness.MPIJob.Path(namespace) + "?watch=true&resourceVersion=0")
	harness.Check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("opening a watch: %s", response.Status)
	}
	return response.Body
}

func TestOpenAndStalledWatchesBlockNoOtherClient(t *testing.T) {
	// The changes add up to far more than connections and queues can hold for the stalled watch.
	const openWatches, changes, changeBytes = 500, 120, 200 << 10
	access, namespace, elsewhere := host().Access, host().Namespace(t), host().Namespace(t)
	for range openWatches {
		unreadWatch(t, access, elsewhere)
	}
	stalled := unreadWatch(t, access, namespace)
	events, err := access.Client.Watch(t.Context(), harness.MPIJob.List(), client.InNamespace(namespace))
	harness.Check(t, err)
	defer events.Stop()

	job := harness.MPIJob.Example(t, namespace, "busy")
	harness.Check(t, access.Client.Create(t.Context(), job))
	<-events.ResultChan()
	for change := range changes {
		job.SetAnnotations(map[string]string{"change": fmt.Sprint(change), "bulk": strings.Repeat("x", changeBytes)})
		harness.Check(t, access.Client.Update(t.Context(), job))
		if event := <-events.ResultChan(); event.Type != watch.Modified || event.Object.(client.Object).GetResourceVersion() != job.GetResourceVersion() {
			t.Fatalf("change %d gave the event %q", change, event.Type)
		}
	}
	// The copy ends only because the server has closed the stalled watch.
	if backlog, _ := io.Copy(io.Discard, stalled); backlog >= changes*changeBytes {
		t.Errorf("%d bytes were kept for the stalled watch", backlog)
	}
}

func TestOverloadIsRejectedWith429(t *testing.T) {
	namespace := host().Namespace(t)
	host().Kubectl(t, "", "-n", namespace, "create", "role", "jobs", "--verb=create", "--resource=mpijobs.kubeflow.org")
	host().Kubectl(t, "", "-n", namespace, "create", "rolebinding", "jobs", "--role=jobs", "--serviceaccount="+namespace+":busy")
	// standalone is a server without a cluster, and hosted the one behind the host cluster. Directly bypasses kube-apiserver.
	for name, route := range map[string]struct{ user, admin *harness.Access }{
		"standalone":      {standalone().WithToken(t, "secret-token"), standalone().Access},
		"behind the host": {hosted().Directly(t, host().ServiceAccount(t, namespace, "busy")), hosted().Access},
	} {
		t.Run(name, func(t *testing.T) {
			flood, end := context.WithCancel(t.Context())
			defer end()
			first := <-overload(flood, httpClient(t, route.user), route.user.Config.Host+harness.MPIJob.Path(namespace))
			if first.err != nil || first.code != http.StatusTooManyRequests || first.retryAfter == "" {
				t.Fatalf("the first response is %+v", first)
			}
			harness.Check(t, route.admin.Client.Create(t.Context(), harness.MPIJob.Example(t, namespace, "during")))
			end()
			harness.Eventually(t, func() error {
				return route.user.Client.Create(t.Context(), harness.MPIJob.Example(t, namespace, "after"))
			})
		})
	}
}

type result struct {
	code       int
	retryAfter string
	err        error
}

// overload starts more creates than a server runs and queues. Each stays in flight, because its body is never sent.
func overload(ctx context.Context, user *http.Client, url string) <-chan result {
	const requests = 900
	results := make(chan result, requests)
	for range requests {
		go func() {
			body, _ := io.Pipe()
			context.AfterFunc(ctx, func() { body.Close() })
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, body) // The URL is the server's own.
			response, err := user.Do(request)
			if err != nil {
				results <- result{err: err}
				return
			}
			results <- result{code: response.StatusCode, retryAfter: response.Header.Get("Retry-After")}
			response.Body.Close()
		}()
	}
	return results
}
