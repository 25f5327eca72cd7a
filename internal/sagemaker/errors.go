package sagemaker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Reason classifies a failed call. It is also used as the reason of a condition.
type Reason string

// After TimedOut and Unavailable a write may have taken effect. After the others it has not.
// Throttled is AWS's rate limit, and RateLimited is --sagemaker-qps. Denied comes from IAM, and NotAllowed from the server's flags.
// StaleRead means that SageMaker does not show a write yet, and Conflict that the name belongs to another owner's resource.
const (
	NoEndpoint    Reason = "EndpointNotFound"
	NoConfig      Reason = "EndpointConfigNotFound"
	NoModel       Reason = "ModelNotFound"
	NoResource    Reason = "ResourceNotFound"
	Exists        Reason = "AlreadyExists"
	Busy          Reason = "EndpointBusy"
	Throttled     Reason = "Throttled"
	RateLimited   Reason = "Queued"
	StaleRead     Reason = "AwaitingSageMaker"
	OverQuota     Reason = "QuotaExceeded"
	Denied        Reason = "AccessDenied"
	NoCredentials Reason = "NoCredentials"
	NotAllowed    Reason = "NotAllowed"
	WrongAccount  Reason = "AccountChanged"
	Conflict      Reason = "NameConflict"
	Rejected      Reason = "RequestRefused"
	Unsupported   Reason = "UnsupportedConfiguration"
	TimedOut      Reason = "Timeout"
	Unavailable   Reason = "SageMakerUnavailable"
)

// IsRetryable reports whether a retry is expected to succeed without intervention.
func (r Reason) IsRetryable() bool {
	return !slices.Contains([]Reason{OverQuota, Denied, NoCredentials, NotAllowed, WrongAccount, Conflict, Rejected, Unsupported}, r)
}

// Error is a failed call. The same failure always has the same message, so that a retry does not rewrite the status.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

// ReasonOf returns the reason of a failed call, and "" for nil and for any other error.
func ReasonOf(err error) Reason {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	return ""
}

// IsNotFound reports whether a call failed because a resource of any type does not exist.
func IsNotFound(err error) bool {
	return slices.Contains([]Reason{NoEndpoint, NoConfig, NoModel, NoResource}, ReasonOf(err))
}

// IgnoreNotFound returns nil if IsNotFound is true of err, and otherwise err.
func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// IsTerminal reports whether err is a failed call that will keep failing until someone intervenes.
func IsTerminal(err error) bool { return !ReasonOf(err).IsRetryable() }

// MayHaveSucceeded reports whether a write that returned this error may have taken effect.
func MayHaveSucceeded(err error) bool {
	reason := ReasonOf(err)
	return reason == TimedOut || reason == Unavailable
}

var reasonsByCode = map[string]Reason{
	"ResourceNotFound":            NoResource,
	"ResourceNotFoundException":   NoResource,
	"ObjectNotFoundException":     NoResource,
	"ConcurrentUpdateException":   Busy,
	"LimitExceededException":      OverQuota,
	"LimitExceeded":               OverQuota,
	"AccessDenied":                Denied,
	"InternalServiceException":    Unavailable,
	"ResourceInUse":               Exists,
	"ResourceLimitExceeded":       OverQuota,
	"Throttling":                  Throttled,
	"ThrottlingException":         Throttled,
	"AccessDeniedException":       Denied,
	"UnrecognizedClientException": NoCredentials,
	"InvalidSignatureException":   NoCredentials,
	"InvalidClientTokenId":        NoCredentials,
	"ExpiredTokenException":       NoCredentials,
	"RequestExpired":              Unavailable,
	"ServiceUnavailable":          Unavailable,
	"InternalFailure":             Unavailable,
}

// validationReasons classifies ValidationExceptions by the start of their message. Longer prefixes come first.
var validationReasons = []struct {
	prefix string
	reason Reason
}{
	{"Could not find endpoint configuration", NoConfig},
	{"Could not find endpoint", NoEndpoint},
	{"Could not find model data", Rejected},
	{"Could not find model package", Rejected},
	{"Could not find model", NoModel},
	{"Cannot create already existing", Exists},
	{"Cannot update in-progress endpoint", Busy},
	{"Endpoint status should be", Busy},
}

func classify(action string, err error) *Error {
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	response, responded := errors.AsType[smithy.APIError](err)
	_, invalid := errors.AsType[smithy.InvalidParamsError](err)
	reason := Unavailable
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{TimedOut, action + " timed out"}
	case invalid:
		reason = Rejected
	case status == http.StatusTooManyRequests:
		reason = Throttled
	case status == http.StatusNotFound && action == "DeleteModel":
		reason = NoModel
	case responded && status/100 == 4:
		reason = reasonOfResponse(response)
	}
	return &Error{reason, action + ": " + cause(err)}
}

func reasonOfResponse(response smithy.APIError) Reason {
	if reason, ok := reasonsByCode[response.ErrorCode()]; ok {
		return reason
	}
	for _, known := range validationReasons {
		if strings.HasPrefix(response.ErrorMessage(), known.prefix) {
			return known.reason
		}
	}
	return Rejected
}

// cause removes the SDK's wrapping, which holds request IDs and port numbers.
func cause(err error) string {
	if response, ok := errors.AsType[smithy.APIError](err); ok {
		return response.ErrorCode() + ": " + response.ErrorMessage()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// credentialsError distinguishes an outage of the credentials' provider from missing or invalid credentials.
// workedBefore is true if the same provider has returned credentials before.
func credentialsError(role string, workedBefore bool, err error) *Error {
	// The default chain ends at the instance metadata service, so a failure to reach that usually means that nothing is configured.
	service := failedService(err)
	if service != "" && (service != "ec2imds" || workedBefore) || errors.Is(err, context.DeadlineExceeded) {
		if failure := classify("getting credentials", err); failure.Reason.IsRetryable() {
			return failure
		}
	}
	if role != "" {
		return Errorf(NoCredentials, "cannot assume the role %s: %s", role, cause(err))
	}
	return Errorf(NoCredentials, "the server has no usable AWS credentials; configure them in any way that the AWS SDK supports (%s)", cause(err))
}

// failedService returns the service of the innermost failed operation, or "" if the error did not come from one.
func failedService(err error) (service string) {
	for {
		operation, ok := errors.AsType[*smithy.OperationError](err)
		if !ok {
			return service
		}
		service, err = operation.Service(), operation.Unwrap()
	}
}
