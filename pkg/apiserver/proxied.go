package apiserver

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
)

// proxyTrustPeriod is as long as a token's review is believed.
const proxyTrustPeriod = 10 * time.Second

// frontProxy recognizes the requests that the host passes on. The library would verify the host's certificate anew for each.
type frontProxy struct {
	certificate, headers authenticator.Request
	verified             *cache.Expiring
}

type proxiedKey struct{}

func isProxied(ctx context.Context) bool { return ctx.Value(proxiedKey{}) != nil }

func newFrontProxy(config *authenticatorfactory.RequestHeaderConfig) *frontProxy {
	accept := authenticator.RequestFunc(func(*http.Request) (*authenticator.Response, bool, error) { return nil, true, nil })
	return &frontProxy{
		certificate: x509request.NewDynamicCAVerifier(config.CAContentProvider.VerifyOptions, accept, config.AllowedClientNames),
		headers: group.NewAuthenticatedGroupAdder(
			headerrequest.NewDynamic(config.UsernameHeaders, config.UIDHeaders, config.GroupHeaders, config.ExtraHeaderPrefixes)),
		verified: cache.NewExpiring(),
	}
}

// mark must come before authentication.
func (p *frontProxy) mark(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.sent(r) {
			r = r.WithContext(context.WithValue(r.Context(), proxiedKey{}, true))
		}
		next.ServeHTTP(w, r)
	})
}

func (p *frontProxy) sent(r *http.Request) bool {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return false
	}
	key := string(r.TLS.PeerCertificates[0].Raw)
	if _, known := p.verified.Get(key); known {
		return true
	}
	_, valid, _ := p.certificate.AuthenticateRequest(r) // The library's authenticator reports what is wrong with it.
	if valid {
		p.verified.Set(key, nil, proxyTrustPeriod)
	}
	return valid
}

// AuthenticateRequest believes the headers of a marked request.
func (p *frontProxy) AuthenticateRequest(r *http.Request) (*authenticator.Response, bool, error) {
	if !isProxied(r.Context()) {
		return nil, false, nil
	}
	return p.headers.AuthenticateRequest(r)
}

// forAllNames allows a proxied request if its user may do the same to every object in the namespace, so that
// one review serves them all. An authorizer that denies single names has had its say on the host.
func forAllNames(reviews authorizer.UnconditionalAuthorizer) authorizer.AuthorizerFunc {
	return func(ctx context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
		if !isProxied(ctx) || asked.GetName() == "" {
			return authorizer.DecisionNoOpinion, "", nil
		}
		// The host has not seen the questions that arise while a request is handled.
		request, err := filters.GetAuthorizerAttributes(ctx)
		if err != nil || !reflect.DeepEqual(request, asked) {
			return authorizer.DecisionNoOpinion, "", err
		}
		request.(*authorizer.AttributesRecord).Name = ""
		decision, reason, err := reviews.Authorize(ctx, request)
		if decision != authorizer.DecisionAllow {
			return authorizer.DecisionNoOpinion, "", err
		}
		return decision, reason, err
	}
}
