package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

const (
	connectTimeout  = 15 * time.Second
	responseTimeout = time.Minute
)

// dial checks each address just before it connects, so a name cannot resolve one way for the check and another for use.
func (f *Fetcher) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: connectTimeout, ControlContext: func(ctx context.Context, _, resolved string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return f.allowed.Address(ctx, host, port, address.Addr())
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// checkBehindProxy replaces the check in dial when a proxy makes the connection.
func (f *Fetcher) checkBehindProxy(ctx context.Context, target *url.URL) error {
	host, port := target.Hostname(), source.Port(target)
	if f.allowed.HasHost(host, port) {
		return nil
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return &allow.NotAllowedError{Entry: host, Why: "is behind the proxy and cannot be resolved here"}
	}
	for _, address := range addresses {
		if err := f.allowed.Address(ctx, host, port, address); err != nil {
			return err
		}
	}
	return nil
}

// session is the HTTP client of one fetch. It connects only to allowed addresses.
type session struct {
	fetcher *Fetcher
	// Credentials are sent only to origin.
	origin    *url.URL
	authorize func(*http.Request) error
	tls       *tls.Config
}

func (f *Fetcher) newSession(request Request) (*session, error) {
	s := &session{fetcher: f, origin: new(*request.URI.URL), authorize: httpCredentials(request), tls: &tls.Config{}}
	s.origin.User = nil
	if bundle := request.Secret["ca.crt"]; bundle != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(bundle) {
			return nil, errors.New("ca.crt in the Secret holds no PEM certificate")
		}
		s.tls.RootCAs = roots
	}
	return s, nil
}

// text returns a key of the Secret, without the line break that a file ends in.
func (r Request) text(key string) string { return strings.TrimRight(string(r.Secret[key]), "\r\n") }

func httpCredentials(from Request) func(*http.Request) error {
	return func(request *http.Request) error {
		switch {
		case from.text("bearerToken") != "":
			request.Header.Set("Authorization", "Bearer "+from.text("bearerToken"))
		case from.text("username")+from.text("password") != "":
			request.SetBasicAuth(from.text("username"), from.text("password"))
		case from.URI.URL.User != nil:
			password, _ := from.URI.URL.User.Password()
			request.SetBasicAuth(from.URI.URL.User.Username(), password)
		}
		return nil
	}
}

// RoundTrip is called for each redirect too.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// The address before a redirect may hold a token.
	request.Header.Del("Referer")
	if s.origin.Scheme == "https" && request.URL.Scheme != "https" {
		return nil, fmt.Errorf("it redirects from HTTPS to %s://%s", request.URL.Scheme, request.URL.Host)
	}
	if request.URL.Host == s.origin.Host {
		if err := s.authorize(request); err != nil {
			return nil, err
		}
	}
	transport := &http.Transport{
		DialContext: s.fetcher.dial, TLSClientConfig: s.tls, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: responseTimeout,
		// A checksum is that of the bytes as they are stored.
		DisableCompression: true, DisableKeepAlives: true,
	}
	proxy, err := s.fetcher.proxy(request)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		if err := s.fetcher.checkBehindProxy(request.Context(), request.URL); err != nil {
			return nil, err
		}
		transport.Proxy, transport.DialContext = http.ProxyURL(proxy), (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	return transport.RoundTrip(request)
}

// do returns a response with the status 200 or 304. Its errors quote no URL, which could hold a token.
func (s *session) do(request *http.Request) (*http.Response, error) {
	response, err := (&http.Client{Transport: s}).Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w; put the CA certificate in ca.crt in the Secret of the repo's secretRef", err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotModified {
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status code matters more than a truncated body.
		return nil, &statusError{message: describe(response), code: response.StatusCode, header: response.Header, body: body}
	}
	return response, nil
}

const maxErrorBytes = 8 << 10

// statusError is a response with an unexpected status code.
type statusError struct {
	message string
	code    int
	header  http.Header
	body    []byte
}

func (e *statusError) Error() string { return e.message }

func describe(response *http.Response) string {
	return fmt.Sprintf("%s answered %d %s with content type %q", response.Request.URL.Host,
		response.StatusCode, http.StatusText(response.StatusCode), response.Header.Get("Content-Type"))
}
