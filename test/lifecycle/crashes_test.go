package lifecycle_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/mlplane/mlplane/test/harness"
)

// unrelatedWrite matches the writes that are not steps of migrating a CRD's objects to mlplane.
// The ConfigMap mlplane-store differs on every run.
var unrelatedWrite = regexp.MustCompile(`reviews$|/events|/flowschemas|/mlplane-store$`)

// crashInjector is the transport of a proxy between the server and its host. Each write that it has not seen before
// reaches the host, but its response is blocked until the server has been killed.
type crashInjector struct {
	mu       sync.Mutex
	seen     map[string]bool
	disabled bool
	blocked  chan struct{}
	next     http.RoundTripper
}

func (c *crashInjector) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || unrelatedWrite.MatchString(request.URL.Path) {
		return c.next.RoundTrip(request)
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	response, err := c.next.RoundTrip(request)
	if err != nil || !c.isNew(request.Method+request.URL.Path+string(body)) {
		return response, err
	}
	response.Body.Close()
	c.blocked <- struct{}{}
	<-request.Context().Done()
	return nil, errors.New("the server was killed")
}

func (c *crashInjector) isNew(write string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The ConfigMap mlplane-registration is written once the migration is complete.
	c.disabled = c.disabled || strings.Contains(write, "mlplane-registration")
	isNew := !c.disabled && !c.seen[write]
	c.seen[write] = true
	return isNew
}

// startWithCrashes starts a server, and kills and restarts it after each of its writes to the host, until it is ready.
func startWithCrashes(t *testing.T, options harness.ServerOptions) *harness.Server {
	direct, err := rest.TransportFor(rest.AnonymousClientConfig(options.Host.Config))
	harness.Check(t, err)
	host, err := url.Parse(options.Host.Config.Host)
	harness.Check(t, err)
	injector := &crashInjector{seen: map[string]bool{}, blocked: make(chan struct{}, 1), next: direct}
	relay := httputil.NewSingleHostReverseProxy(host)
	relay.Transport, relay.ErrorLog = injector, log.New(io.Discard, "", 0)
	proxy := httptest.NewUnstartedServer(relay)
	proxy.Config.ErrorLog = relay.ErrorLog
	proxy.StartTLS()
	t.Cleanup(proxy.Close)

	access := options.Host.ServiceAccount(t, harness.SystemNamespace, "mlplane").With(t, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		c.Server, c.CertificateAuthorityData = proxy.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	})
	options.Args = append(options.Args, "--kubeconfig", access.Kubeconfig)
	server := harness.NewServer(t, options)
	for kills := 0; kills < 200; kills++ {
		server.Launch(t)
		ready := false
		harness.Eventually(t, func() error {
			select {
			case <-injector.blocked:
				return nil
			default:
				err := harness.Missing(server.Log(), "mlplane is serving")
				if ready = err == nil; ready {
					return nil
				}
				return errors.New("the server neither wrote nor became ready")
			}
		})
		server.Kill()
		if ready {
			t.Logf("killed the server after each of %d writes", kills)
			server.Start(t)
			return server
		}
	}
	t.Fatal("the migration does not end")
	return nil
}
