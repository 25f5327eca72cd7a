package sagemaker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"k8s.io/utils/lru"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Connector creates and caches sessions. It is the only place where AWS clients are built. Call Complete first.
type Connector struct {
	Options

	roles *roleMap

	mu       sync.Mutex
	sessions map[sessionKey]*Session
	limiters map[Scope]*rateLimiter

	hostUID atomic.Pointer[string]
}

// Scope is an account and region, reached through one endpoint. The account is empty for the server's own credentials.
type Scope struct {
	Account, Region, Endpoint string
}

type sessionKey struct {
	role, region, endpoint string
}

// Complete checks the options and loads --sagemaker-role-map, which gives each namespace its IAM roles.
func (c *Connector) Complete() error {
	c.sessions, c.limiters = map[sessionKey]*Session{}, map[Scope]*rateLimiter{}
	if c.RoleMapFile != "" {
		var err error
		if c.roles, err = loadRoleMap(c.RoleMapFile); err != nil {
			return fmt.Errorf("reading --sagemaker-role-map: %w", err)
		}
	}
	return c.validate()
}

// Connect returns the session for an object. It checks the role map and the endpoint again, because the flags may have changed since admission.
func (c *Connector) Connect(ctx context.Context, namespace string, spec *v1.CommonSpec) (*Session, error) {
	grant, err := c.GrantFor(namespace)
	if err == nil {
		err = c.CheckEndpoint(spec.SageMakerEndpoint, spec.Region)
	}
	if err != nil {
		return nil, &Error{Reason: NotAllowed, Message: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, c.CallTimeout)
	defer cancel()
	session, err := c.session(ctx, sessionKey{grant.Role, spec.Region, spec.SageMakerEndpoint})
	if err != nil {
		return nil, credentialsError(grant.Role, false, err)
	}
	return session, session.retrieveCredentials(ctx)
}

func (c *Connector) session(ctx context.Context, key sessionKey) (*Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session := c.sessions[key]; session != nil && !session.invalid.Load() {
		return session, nil
	}
	cfg, err := loadConfig(ctx, key)
	if err != nil {
		return nil, err
	}
	scope := Scope{accountOf(key.role), key.region, key.endpoint}
	if c.limiters[scope] == nil {
		c.limiters[scope] = newRateLimiter(c.QPS)
	}
	session := &Session{Scope: scope, role: key.role, credentials: cfg.Credentials, limiter: c.limiters[scope], timeout: c.CallTimeout}
	session.owners, session.usage = lru.New(cacheSize), lru.New(cacheSize)

	// The SDK's retries would sleep, and hide that a failed write may have taken effect. The reconcilers retry instead.
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	cfg.APIOptions = []func(*middleware.Stack) error{session.addMiddleware}
	cfg.HTTPClient = httpClient(cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport())
	session.Autoscaling = applicationautoscaling.NewFromConfig(cfg)
	session.Alarms = cloudwatch.NewFromConfig(cfg)
	session.Logs = cloudwatchlogs.NewFromConfig(cfg)
	session.Client = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		// An endpoint in the server's AWS configuration takes precedence over an object that names one of AWS's hosts.
		if key.endpoint != "" && (o.BaseEndpoint == nil || c.isAllowed(key.endpoint)) {
			o.BaseEndpoint = &key.endpoint
		}
	})
	c.sessions[key] = session
	return session, nil
}

// loadConfig loads the SDK's configuration. Its retryer and middleware apply to the credential providers.
func loadConfig(ctx context.Context, key sessionKey) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(key.region), config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithAPIOptions([]func(*middleware.Stack) error{countCredentialCalls}),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = 100 * time.Millisecond })
		}))
	if err == nil && key.role != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), key.role,
			func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "mlplane" }),
			func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	return cfg, err
}

// httpClient does not follow redirects, which could send a signed request to a host that is not allowed.
func httpClient(transport http.RoundTripper) smithyhttp.ClientDoFunc {
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(request *http.Request) (*http.Response, error) {
		// The wrapper hides the body's WriteTo method, which fails once the SDK has seen the response headers.
		// After a fast response net/http may still call it, and would then close the connection with the response unread.
		if request.Body != nil {
			request.Body = struct{ io.ReadCloser }{request.Body}
		}
		return client.Do(request)
	}
}
