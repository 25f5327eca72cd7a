package apiserver_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/test/harness"
)

func TestOnlyALargeListIsCompressedAndOnlyOnRequest(t *testing.T) {
	// The routes are through kube-apiserver, and straight to a server without a cluster.
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		for i := range 3 {
			job := harness.MPIJob.Example(t, namespace, fmt.Sprint("n", i))
			job.SetAnnotations(map[string]string{"bulk": strings.Repeat("x", 60<<10)})
			harness.Check(t, access.Client.Create(ctx, job))
		}
		client, err := rest.HTTPClientFor(access.Config)
		harness.Check(t, err)
		for _, c := range []struct {
			limit          int
			accepted, want string
		}{{3, "gzip", "gzip"}, {3, "zstd, gzip", "gzip"}, {3, "identity", ""}, {1, "gzip", ""}} {
			url := fmt.Sprintf("%s/apis/kubeflow.org/v2beta1/namespaces/%s/mpijobs?limit=%d", access.Config.Host, namespace, c.limit)
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			harness.Check(t, err)
			request.Header.Set("Accept-Encoding", c.accepted)
			response, err := client.Do(request)
			harness.Check(t, err)
			body, encoding := io.Reader(response.Body), response.Header.Get("Content-Encoding")
			if encoding == "gzip" {
				body, err = gzip.NewReader(body)
				harness.Check(t, err)
			}
			var list metav1.PartialObjectMetadataList
			harness.Check(t, json.NewDecoder(body).Decode(&list))
			response.Body.Close()
			if encoding != c.want || len(list.Items) != c.limit {
				t.Errorf("%+v: got %d items as %q", c, len(list.Items), encoding)
			}
		}
	})
}
