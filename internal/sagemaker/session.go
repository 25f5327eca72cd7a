package sagemaker

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/smithy-go/middleware"
)

// Session is a SageMaker client of one identity. Its calls are paced, have a deadline, and fail with an *Error.
type Session struct {
	*sdk.Client
	// Logs goes where the SDK's configuration says: an object has no say in that.
	Logs  *cloudwatchlogs.Client
	Scope Scope

	role        string
	credentials aws.CredentialsProvider
	pacer       *pacer
	timeout     time.Duration
	// rejected makes the connector load the configuration anew, and so find credentials that have appeared since.
	rejected atomic.Bool

	mu                           sync.Mutex
	identity                     string
	declaredAccount, seenAccount string
}

var accountInARN = regexp.MustCompile(`arn:aws[a-z-]*:(?:iam|sagemaker):[a-z0-9-]*:(\d{12}):`)

func accountOf(text string) string {
	if match := accountInARN.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// Whoami names the credentials and, if it is known, their account.
// It never asks STS, which a private network may not reach: the role, the credentials or an ARN tell the account.
func (s *Session) Whoami() (identity, account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity, cmp.Or(s.declaredAccount, s.seenAccount)
}

// Saw learns the account from an ARN that SageMaker has returned.
func (s *Session) Saw(arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seenAccount = cmp.Or(accountOf(arn), s.seenAccount)
}

func (s *Session) identify(ctx context.Context) error {
	credentials, err := s.credentials.Retrieve(ctx)
	if err != nil {
		s.rejected.Store(true)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declaredAccount = cmp.Or(s.Scope.Account, credentials.AccountID)
	if credentials.CanExpire {
		s.identity = cmp.Or(s.role, credentials.Source)
	} else {
		s.identity = "key-" + Digest(credentials.AccessKeyID)[:8]
	}
	return nil
}

func (s *Session) addMiddleware(stack *middleware.Stack) error {
	return errors.Join(
		stack.Initialize.Add(middleware.InitializeMiddlewareFunc("mlplane", s.route), middleware.Before),
		stack.Serialize.Add(middleware.SerializeMiddlewareFunc("mlplane", divertWrites), middleware.After))
}

func (s *Session) call(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	action := middleware.GetOperationName(ctx)
	if err := s.pacer.admit(ctx, action); err != nil {
		return middleware.InitializeOutput{}, middleware.Metadata{}, err
	}
	out, metadata, err := next.HandleInitialize(ctx, in)
	if err == nil {
		return out, metadata, nil
	}
	failure := classify(action, err)
	if failure.Fault == NoCredentials {
		s.rejected.Store(true)
	}
	if action == "DescribeEndpoint" && failure.Fault == NoEndpoint {
		s.Saw(failure.Message)
	}
	return out, metadata, failure
}
