package apiserver_test

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func jobClient(t *testing.T, access *harness.Access, mediaType string) *rest.RESTClient {
	scheme := runtime.NewScheme()
	harness.Check(t, v2beta1.AddToScheme(scheme))
	config := rest.CopyConfig(access.Config)
	config.APIPath, config.GroupVersion = "/apis", &v2beta1.SchemeGroupVersion
	config.ContentType, config.AcceptContentTypes = mediaType, mediaType
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	harness.Check(t, err)
	return client
}

func TestMPIJobsAreTheSameAsProtobuf(t *testing.T) {
	t.Parallel()
	// The routes are through kube-apiserver, and straight to a server without a cluster.
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		binary, text := jobClient(t, access, runtime.ContentTypeProtobuf), jobClient(t, access, runtime.ContentTypeJSON)
		jobs := func(request *rest.Request) *rest.Request { return request.Namespace(namespace).Resource("mpijobs") }
		events, err := jobs(binary.Get()).Param("watch", "true").Watch(t.Context())
		harness.Check(t, err)
		defer events.Stop()

		var job, created, read v2beta1.MPIJob
		harness.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(harness.MPIJob.Example(t, namespace, "binary").Object, &job))
		harness.Check(t, jobs(binary.Post()).Body(&job).Do(t.Context()).Into(&created))
		harness.Check(t, jobs(text.Get()).Name("binary").Do(t.Context()).Into(&read))

		listed := jobs(binary.Get()).Do(t.Context())
		var list v2beta1.MPIJobList
		harness.Check(t, listed.Into(&list))
		if raw, _ := listed.Raw(); !bytes.HasPrefix(raw, []byte("k8s\x00")) || len(list.Items) != 1 {
			t.Fatalf("the list is not one job in protobuf: %q", raw)
		}
		event := <-events.ResultChan()
		if event.Type != watch.Added {
			t.Fatalf("the watch gave %v", event)
		}
		for how, got := range map[string]*v2beta1.MPIJob{"created": &created, "listed": &list.Items[0], "watched": event.Object.(*v2beta1.MPIJob)} {
			got.TypeMeta, read.TypeMeta = metav1.TypeMeta{}, metav1.TypeMeta{}
			if difference := cmp.Diff(&read, got); difference != "" {
				t.Errorf("the job as %s differs from its JSON:\n%s", how, difference)
			}
		}
	})
}
