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

// noStep matches the requests that change nothing of an adoption. The pairing record differs on every run.
var noStep = regexp.MustCompile(`reviews$|/events|/flowschemas|/mlplane-store$`)

// tripwire stands between the server and its host. Each write that it has not seen before
// reaches the host, but its answer is held back until the server has been killed.
type tripwire struct {
	mu       sync.Mutex
	seen     map[string]bool
	disarmed bool
	tripped  chan struct{}
	next     http.RoundTripper
}

func (w *tripwire) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || noStep.MatchString(request.URL.Path) {
		return w.next.RoundTrip(request)
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	response, err := w.next.RoundTrip(request)
	if err != nil || !w.isNew(request.Method+request.URL.Path+string(body)) {
		return response, err
	}
	response.Body.Close()
	w.tripped <- struct{}{}
	<-request.Context().Done()
	return nil, errors.New("the server was killed")
}

func (w *tripwire) isNew(write string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The report is written when all is done.
	w.disarmed = w.disarmed || strings.Contains(write, "mlplane-registration")
	isNew := !w.disarmed && !w.seen[write]
	w.seen[write] = true
	return isNew
}

// startWithCrashes starts a server, and kills and restarts it after each of its writes to the host, until it is ready.
func startWithCrashes(t *testing.T, options harness.ServerOptions) *harness.Server {
	direct, err := rest.TransportFor(rest.AnonymousClientConfig(options.Host.Config))
	harness.Check(t, err)
	host, err := url.Parse(options.Host.Config.Host)
	harness.Check(t, err)
	wire := &tripwire{seen: map[string]bool{}, tripped: make(chan struct{}, 1), next: direct}
	relay := httputil.NewSingleHostReverseProxy(host)
	relay.Transport, relay.ErrorLog = wire, log.New(io.Discard, "", 0)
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
			case <-wire.tripped:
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
	t.Fatal("the adoption does not end")
	return nil
}
