package sagemaker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Connector hands out sessions, and keeps their credentials and rate limits. Call Complete first.
type Connector struct {
	Options

	roles *roleMap

	mu       sync.Mutex
	sessions map[sessionKey]*Session
	pacers   map[Scope]*pacer
}

// Scope is an account and region, reached through one endpoint. The account is empty for the server's own credentials.
type Scope struct {
	Account, Region, Endpoint string
}

type sessionKey struct {
	role, region, endpoint string
}

// Complete checks the options and loads the role map.
func (c *Connector) Complete() error {
	c.sessions, c.pacers = map[sessionKey]*Session{}, map[Scope]*pacer{}
	if c.RoleMapFile != "" {
		var err error
		if c.roles, err = loadRoleMap(c.RoleMapFile); err != nil {
			return fmt.Errorf("reading --sagemaker-role-map: %w", err)
		}
	}
	return c.validate()
}

// Connect returns the session for an object. The rules are applied here too, as they may have changed since admission.
func (c *Connector) Connect(ctx context.Context, namespace string, spec *v1.CommonSpec) (*Session, error) {
	grant, err := c.GrantFor(namespace)
	if err == nil {
		err = c.CheckEndpoint(spec.SageMakerEndpoint, spec.Region)
	}
	if err != nil {
		return nil, &Error{Fault: NotAllowed, Message: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, c.CallTimeout)
	defer cancel()
	session, err := c.session(ctx, sessionKey{grant.Role, spec.Region, spec.SageMakerEndpoint})
	if err == nil {
		err = session.identify(ctx)
	}
	if err != nil {
		return nil, credentialsError(grant.Role, err)
	}
	return session, nil
}

func (c *Connector) session(ctx context.Context, key sessionKey) (*Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session := c.sessions[key]; session != nil && !session.rejected.Load() {
		return session, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(key.region), config.WithHTTPClient(awshttp.NewBuildableClient()),
		// The SDK would sleep, and hide that a failed write may have taken effect. The reconcilers retry.
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }))
	if err != nil {
		return nil, err
	}
	if key.role != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), key.role,
			func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "mlplane" }),
			func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	scope := Scope{accountOf(key.role), key.region, key.endpoint}
	if c.pacers[scope] == nil {
		c.pacers[scope] = newPacer(c.QPS)
	}
	session := &Session{Scope: scope, role: key.role, credentials: cfg.Credentials, pacer: c.pacers[scope], timeout: c.CallTimeout}
	sender := httpClient(cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport())
	session.Logs = cloudwatchlogs.NewFromConfig(cfg, cloudwatchlogs.WithAPIOptions(session.addMiddleware),
		func(o *cloudwatchlogs.Options) { o.HTTPClient = sender })
	session.Client = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		o.APIOptions = append(o.APIOptions, session.addMiddleware)
		o.HTTPClient = sender
		// An administrator who has said where SageMaker is outranks an object that names one of AWS's hosts.
		if key.endpoint != "" && (o.BaseEndpoint == nil || c.lists(key.endpoint)) {
			o.BaseEndpoint = &key.endpoint
		}
	})
	c.sessions[key] = session
	return session, nil
}

// httpClient follows no redirect, since that would take a signed request past the rules on endpoints.
func httpClient(transport http.RoundTripper) smithyhttp.ClientDoFunc {
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(request *http.Request) (*http.Response, error) {
		// This hides the body's WriteTo, which fails once the SDK has seen the answer's headers. After a quick
		// answer net/http may still call it, and would then drop the connection with the answer unread.
		if request.Body != nil {
			request.Body = struct{ io.ReadCloser }{request.Body}
		}
		return client.Do(request)
	}
}
