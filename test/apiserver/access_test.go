package apiserver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/mlplane/mlplane/test/harness"
)

// outcome returns "OK" if a GET succeeds, and otherwise the reason of its error.
func outcome(t *testing.T, access *harness.Access, path string) string {
	t.Helper()
	_, err := rawGet(t, access, path, "*/*")
	if err == nil {
		return "OK"
	}
	if reason := apierrors.ReasonForError(err); reason != "" {
		return string(reason)
	}
	return err.Error()
}

// standalone is a server without a cluster. hosted is one that is aggregated into the cluster that host returns.
func TestStandaloneNeedsCredentials(t *testing.T) {
	admin, jobs := standalone().Access, harness.MPIJob.Path("any")
	nobody, withToken := admin.WithToken(t, ""), admin.WithToken(t, "secret-token")
	foreign := admin.With(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		user.ClientCertificateData, user.ClientKeyData = cluster().Config.CertData, cluster().Config.KeyData
	})
	for _, c := range []struct {
		who        string
		access     *harness.Access
		path, want string
	}{
		{"the administrator", admin, jobs, "OK"},
		{"a token", withToken, jobs, "OK"},
		{"a token", withToken, "/debug/pprof/", "Forbidden"},
		{"a token that impersonates", withToken.As(t, "root", "system:masters"), jobs, "Forbidden"},
		{"a wrong token", admin.WithToken(t, "wrong"), jobs, "Unauthorized"},
		{"another CA's certificate", foreign, jobs, "Unauthorized"},
		{"nobody", nobody, "/healthz", "OK"},
		{"nobody", nobody, "/livez", "OK"},
		{"nobody", nobody, "/readyz", "OK"},
		{"nobody", nobody, jobs, "Forbidden"},
		{"nobody", nobody, "/apis", "Forbidden"},
		{"nobody", nobody, "/metrics", "Forbidden"},
		{"nobody", nobody, "/openapi/v2", "Forbidden"},
	} {
		if got := outcome(t, c.access, c.path); got != c.want {
			t.Errorf("%s on %s: got %s, want %s", c.who, c.path, got, c.want)
		}
	}
	for _, name := range []string{"admin.kubeconfig", "authorities.pem", "etcd"} {
		file, err := os.Stat(filepath.Join(standalone().DataDir, name))
		harness.Check(t, err)
		if file.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, file.Mode())
		}
	}
}

func TestClientCAFileAddsACA(t *testing.T) {
	caFile := harness.Write(t, "ca.crt", string(cluster().Config.CAData))
	server := harness.StartServer(t, harness.ServerOptions{Args: append([]string{"--client-ca-file", caFile}, noControllers...)})
	// Directly connects to the server's own port with a cluster user's credentials.
	for _, access := range []*harness.Access{server.Access, server.Directly(t, cluster().Access)} {
		harness.Contains(t, outcome(t, access, harness.MPIJob.Path("any")), "OK")
	}
}

// jobReader returns a ServiceAccount that may read the MPIJobs of its namespace, and nothing else.
func jobReader(t *testing.T, namespace string) *harness.Access {
	host().Kubectl(t, "", "-n", namespace, "create", "role", "reader", "--verb", "get,list", "--resource", "mpijobs.kubeflow.org")
	host().Kubectl(t, "", "-n", namespace, "create", "rolebinding", "reader", "--role", "reader", "--serviceaccount", namespace+":reader")
	return host().ServiceAccount(t, namespace, "reader")
}

func TestAuthorizationIsDelegatedToTheHost(t *testing.T) {
	namespace := host().Namespace(t)
	reader := jobReader(t, namespace)
	for route, access := range map[string]*harness.Access{"host": reader, "direct": hosted().Directly(t, reader)} {
		for path, want := range map[string]string{
			harness.MPIJob.Path(namespace): "OK",
			harness.MPIJob.Path("default"): "Forbidden",
			harness.KfDef.Path(namespace):  "Forbidden",
		} {
			if got := outcome(t, access, path); got != want {
				t.Errorf("%s, %s: got %s, want %s", route, path, got, want)
			}
		}
		if err := access.Client.Create(ctx, harness.MPIJob.Example(t, namespace, "demo")); !apierrors.IsForbidden(err) {
			t.Errorf("%s: a create gave %v", route, err)
		}
	}
	harness.Contains(t, outcome(t, hosted().WithToken(t, ""), harness.MPIJob.Path(namespace)), "Forbidden")
	harness.Contains(t, outcome(t, hosted().WithToken(t, "wrong"), harness.MPIJob.Path(namespace)), "Unauthorized")
}

func TestAPermissionForOneNameCoversNoOther(t *testing.T) {
	namespace := host().Namespace(t)
	host().Kubectl(t, "", "-n", namespace, "create", "role", "one", "--verb=get", "--resource=mpijobs.kubeflow.org", "--resource-name=mine")
	host().Kubectl(t, "", "-n", namespace, "create", "rolebinding", "one", "--role=one", "--serviceaccount="+namespace+":owner")
	owner := host().ServiceAccount(t, namespace, "owner")
	for _, access := range []*harness.Access{owner, hosted().Directly(t, owner)} {
		harness.Contains(t, outcome(t, access, harness.MPIJob.Path(namespace)+"/mine"), "NotFound")
		harness.Contains(t, outcome(t, access, harness.MPIJob.Path(namespace)+"/other"), "Forbidden")
	}
}

func TestOnlyTheFrontProxyMaySetUserHeaders(t *testing.T) {
	jobs := harness.MPIJob.Path(host().Namespace(t))
	harness.Contains(t, outcome(t, host().As(t, "nobody", "system:masters"), jobs), "OK")
	for _, c := range []struct {
		access *harness.Access
		group  string
		want   int
	}{
		// The administrator's certificate is valid, but not the proxy's.
		{hosted().Access, "powerless", http.StatusOK},
		{hosted().WithToken(t, ""), "system:masters", http.StatusForbidden},
	} {
		request, err := http.NewRequest(http.MethodGet, hosted().URL+jobs, nil)
		harness.Check(t, err)
		request.Header = http.Header{"X-Remote-User": {"nobody"}, "X-Remote-Group": {c.group}}
		response, err := httpClient(t, c.access).Do(request)
		harness.Check(t, err)
		response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("claiming the group %s gave %s", c.group, response.Status)
		}
	}
}

// A direct request needs one SubjectAccessReview for each name. A unit test checks that reviews are not rate limited.
func TestManyDistinctNamesAreAllAuthorized(t *testing.T) {
	namespace := host().Namespace(t)
	reader := hosted().Directly(t, jobReader(t, namespace))
	var gets errgroup.Group
	gets.SetLimit(32)
	for i := range 3000 {
		gets.Go(func() error { return reader.Gone(harness.MPIJob.Named(namespace, fmt.Sprint("job-", i))) })
	}
	harness.Check(t, gets.Wait())
}

func TestTheShippedRBACIsEnough(t *testing.T) {
	createOneOfEach(t, host().Access, host().Namespace(t))
	harness.Contains(t, outcome(t, hosted().Access, "/readyz"), "OK")
	if denied := hosted().ForbiddenRequests(); len(denied) > 0 {
		t.Errorf("the host cluster denied the server's requests:\n%s", strings.Join(denied, "\n"))
	}
	for _, symptom := range []string{"Failed to watch", "failed to list", "SHOULD NOT HAPPEN"} {
		if strings.Contains(hosted().Log(), symptom) {
			t.Errorf("the log has %q", symptom)
		}
	}
}
