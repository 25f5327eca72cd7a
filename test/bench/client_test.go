package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const (
	// clients is how many requests are in flight at once.
	clients = 8

	asJSON     = "application/json"
	asProtobuf = "application/vnd.kubernetes.protobuf"
	asTable    = "application/json;as=Table;v=v1;g=meta.k8s.io"
)

// jobs is one user's client for the MPIJobs of one group and namespace. It does not decode responses, to leave the CPU to the servers.
type jobs struct {
	http             *http.Client
	host             string
	group, namespace string
	// uncompressed turns off the gzip that Go's client asks for by default.
	uncompressed bool
}

func newJobs(b *testing.B, access *harness.Access, group, namespace string) jobs {
	client, err := rest.HTTPClientFor(access.Config)
	harness.Check(b, err)
	return jobs{http: client, host: access.Config.Host, group: group, namespace: namespace}
}

// open sends a request, and returns the body of a successful response.
func (j jobs) open(ctx context.Context, method, path, mediaType string, body []byte) (io.ReadCloser, error) {
	url := fmt.Sprintf("%s/apis/%s/v2beta1/namespaces/%s/mpijobs%s", j.host, j.group, j.namespace, path)
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body == nil {
		request.Header.Set("Accept", mediaType)
	} else {
		request.Header.Set("Content-Type", mediaType)
	}
	if j.uncompressed {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := j.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, text)
	}
	return response.Body, nil
}

func (j jobs) send(method, path, mediaType string, body []byte) error {
	responseBody, err := j.open(context.Background(), method, path, mediaType, body)
	if err != nil {
		return err
	}
	defer responseBody.Close()
	_, err = io.Copy(io.Discard, responseBody)
	return err
}

func (j jobs) firstPage(b *testing.B, limit int) metav1.ListMeta {
	responseBody, err := j.open(b.Context(), http.MethodGet, fmt.Sprint("?limit=", limit), asJSON, nil)
	harness.Check(b, err)
	defer responseBody.Close()
	var list metav1.PartialObjectMetadataList
	harness.Check(b, json.NewDecoder(responseBody).Decode(&list))
	return list.ListMeta
}

var template = harness.PerPackage(func(t harness.T) *v2beta1.MPIJob {
	job := &v2beta1.MPIJob{}
	harness.Check(t, yaml.UnmarshalStrict([]byte(harness.Read(t, "testdata/job.yaml")), job))
	return job
})

func name(number int) string { return "job-" + strconv.Itoa(number) }

// job returns one job of a sweep: they differ in name and in an argument.
func (j jobs) job(number int) *v2beta1.MPIJob {
	job := template().DeepCopy()
	job.APIVersion, job.Namespace, job.Name = j.group+"/v2beta1", j.namespace, name(number)
	launcher := &job.Spec.MPIReplicaSpecs.Launcher.Template.Spec.Containers[0]
	launcher.Args = append(launcher.Args, fmt.Sprint("--seed=", number))
	return job
}

func (j jobs) write(method, path, mediaType string, job *v2beta1.MPIJob) error {
	body, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return j.send(method, path, mediaType, body)
}

func (j jobs) post(job *v2beta1.MPIJob) error {
	return j.write(http.MethodPost, "?fieldManager=bench", asJSON, job)
}

func (j jobs) create(number int) error { return j.post(j.job(number)) }

// createWithOwnImage makes a job that cannot share the result of another's dry run.
func (j jobs) createWithOwnImage(number int) error {
	job := j.job(number)
	job.Spec.MPIReplicaSpecs.Launcher.Template.Spec.Containers[0].Image += fmt.Sprint("-", number)
	return j.post(job)
}

func (j jobs) get(number int) error { return j.send(http.MethodGet, "/"+name(number), asJSON, nil) }

func (j jobs) remove(number int) error {
	return j.send(http.MethodDelete, "/"+name(number), asJSON, nil)
}

func (j jobs) apply(number int) error {
	job := j.job(number)
	job.Labels["phase"] = "applied"
	return j.write(http.MethodPatch, "/"+job.Name+"?fieldManager=bench&force=true", "application/apply-patch+yaml", job)
}

// patchStatus writes what a controller would. A different worker count makes a different patch.
func (j jobs) patchStatus(number, workers int) error {
	const when = `"lastUpdateTime":"2026-01-01T00:00:00Z","lastTransitionTime":"2026-01-01T00:00:00Z"`
	patch := fmt.Appendf(nil, `{"status":{"startTime":"2026-01-01T00:00:00Z","replicaStatuses":{"Launcher":{"active":1},"Worker":{"active":%d}},`+
		`"conditions":[{"type":"Created","status":"True","reason":"MPIJobCreated","message":"the job is created",%[2]s},`+
		`{"type":"Running","status":"True","reason":"MPIJobRunning","message":"the job is running",%[2]s}]}}`, workers, when)
	return j.send(http.MethodPatch, "/"+name(number)+"/status?fieldManager=controller", "application/merge-patch+json", patch)
}

// forEach calls do concurrently for each number in [first, end).
func forEach(b *testing.B, first, end, atOnce int, do func(number int) error) {
	b.Helper()
	calls, ctx := errgroup.WithContext(b.Context())
	calls.SetLimit(atOnce)
	for number := first; number < end && ctx.Err() == nil; number++ {
		calls.Go(func() error { return do(number) })
	}
	harness.Check(b, calls.Wait())
}
