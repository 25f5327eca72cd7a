package observeonly

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// connect returns a client of a server under a path prefix, which records each request and responds with status.
func connect(t *testing.T, wrap func(*rest.Config) *rest.Config, contentType string, status int) (*kubernetes.Clientset, *[]string) {
	var received []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received = append(received, r.Method+" "+r.URL.RawQuery)
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL + "/clusters/a", QPS: -1, ContentConfig: rest.ContentConfig{ContentType: contentType}}
	return kubernetes.NewForConfigOrDie(wrap(config)), &received
}

var pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{NodeName: "node"}}

func TestHostWritesAreBlockedAndDescribed(t *testing.T) {
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		client, received := connect(t, Host, contentType, http.StatusNotFound)
		recorder, dryRun := &Recorder{}, []string{metav1.DryRunAll}
		ctx, pods := With(t.Context(), recorder), client.CoreV1().Pods("ns")
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); !errors.Is(err, ErrBlocked) {
			t.Errorf("got %v", err)
		}
		_ = pods.Delete(ctx, "b", metav1.DeleteOptions{})
		_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		_, _ = client.CoreV1().Namespaces().Patch(ctx, "c", types.ApplyYAMLPatchType, []byte("{}"), metav1.PatchOptions{})
		if len(*received) > 0 {
			t.Errorf("%s: sent %q", contentType, *received)
		}

		_, _ = pods.Get(ctx, "a", metav1.GetOptions{})
		_, _ = pods.Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
		_ = pods.Delete(ctx, "a", metav1.DeleteOptions{DryRun: dryRun})
		_, _ = client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{}, metav1.CreateOptions{})
		_ = pods.Delete(t.Context(), "unrestricted", metav1.DeleteOptions{})
		want := []string{"apply namespaces c", "create pods ns/a", "delete pods ns/b", "update pods/status ns/a"}
		if outcome := recorder.Outcome(); len(*received) != 5 || !slices.Equal(outcome.Steps, want) || outcome.ReadFailed {
			t.Errorf("%s: sent %q, and recorded %+v", contentType, *received, outcome)
		}
	}
}

// Loopback wraps the client of mlplane's own API. Outcome.Steps lists the writes that were not sent.
func TestLoopbackWritesBecomeDryRuns(t *testing.T) {
	client, received := connect(t, Loopback, runtime.ContentTypeJSON, http.StatusServiceUnavailable)
	recorder := &Recorder{DryRun: true}
	ctx := With(t.Context(), recorder)
	_, _ = client.CoreV1().Pods("ns").Update(ctx, pod, metav1.UpdateOptions{})
	_ = client.CoreV1().Pods("ns").Delete(ctx, "a", metav1.DeleteOptions{})
	outcome := recorder.Outcome()
	if !slices.Equal(*received, []string{"PUT dryRun=All"}) || len(outcome.Steps) != 1 || !outcome.WroteObject || !outcome.ReadFailed {
		t.Errorf("sent %q, and recorded %+v", *received, outcome)
	}
}
