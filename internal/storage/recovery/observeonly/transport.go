package observeonly

import (
	"cmp"
	"io"
	"net/http"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

var requestInfos = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Host returns a copy of config whose clients block every write whose context has a Recorder, which notes the write instead.
// Dry runs and access reviews pass.
func Host(config *rest.Config) *rest.Config { return wrap(config, false) }

// Loopback is Host for mlplane's own API. It blocks only deletions, after which the garbage collector would delete the children.
func Loopback(config *rest.Config) *rest.Config { return wrap(config, true) }

func wrap(config *rest.Config, loopback bool) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{next, loopback} })
	return config
}

type transport struct {
	next     http.RoundTripper
	loopback bool
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := From(r.Context())
	if recorder == nil {
		return t.next.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	if step := describeWrite(r); step != "" {
		if !t.loopback || r.Method == http.MethodDelete {
			if r.Body != nil {
				r.Body.Close()
			}
			return nil, recorder.Block(step)
		}
		recorder.WroteObject()
		if query := r.URL.Query(); recorder.DryRun {
			query.Set("dryRun", metav1.DryRunAll)
			r.URL.RawQuery = query.Encode()
		}
	}
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		recorder.ReadFailed()
	}
	return response, err
}

// describeWrite returns a text such as "delete pods default/a", or "" for a request that changes nothing.
func describeWrite(r *http.Request) string {
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
		return ""
	}
	// A proxy may serve the API under a path prefix.
	unprefixed := r.Clone(r.Context())
	unprefixed.URL.Path = r.URL.Path[max(0, strings.Index(r.URL.Path, "/api")):]
	info, err := requestInfos.NewRequestInfo(unprefixed)
	if err != nil || !info.IsResourceRequest {
		return r.Method + " " + r.URL.Path
	}
	var options metav1.DeleteOptions
	var created metav1.PartialObjectMetadata
	switch {
	case info.APIGroup == authorizationv1.GroupName:
		return ""
	case r.Method == http.MethodDelete:
		if decodeBody(r, &options); len(options.DryRun) > 0 {
			return ""
		}
	case info.Name == "":
		decodeBody(r, &created)
	}
	if r.Header.Get("Content-Type") == "application/apply-patch+yaml" {
		info.Verb = "apply"
	}
	if info.Resource == "namespaces" {
		info.Namespace = ""
	}
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	return info.Verb + " " + path.Join(resource.String(), info.Subresource) + " " + path.Join(info.Namespace, cmp.Or(info.Name, created.Name, created.GenerateName))
}

// decodeBody reads a JSON or protobuf body without consuming it. It leaves into unchanged if that fails.
func decodeBody(r *http.Request, into interface{ Unmarshal([]byte) error }) {
	if r.GetBody == nil {
		return
	}
	body, err := r.GetBody()
	if err != nil {
		return
	}
	defer body.Close()
	data, _ := io.ReadAll(body) // The body is in memory.
	var envelope runtime.Unknown
	if r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		_ = yaml.Unmarshal(data, into)
	} else if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, &envelope); err == nil {
		// Every kind has its metadata in field 1, as PartialObjectMetadata does.
		_ = into.Unmarshal(envelope.Raw)
	}
}
