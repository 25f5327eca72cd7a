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

// Fault is what a failed call means. It doubles as the reason of a condition.
type Fault string

// After TimedOut and Unavailable a write may have taken effect. After the others it has not.
const (
	NoEndpoint    Fault = "EndpointNotFound"
	NoConfig      Fault = "EndpointConfigNotFound"
	NoModel       Fault = "ModelNotFound"
	NoResource    Fault = "ResourceNotFound"
	Exists        Fault = "AlreadyExists"
	Busy          Fault = "EndpointBusy"
	Throttled     Fault = "Throttled"
	Paced         Fault = "Queued"
	Lagging       Fault = "AwaitingSageMaker"
	OverQuota     Fault = "QuotaExceeded"
	Denied        Fault = "AccessDenied"
	NoCredentials Fault = "NoCredentials"
	NotAllowed    Fault = "NotAllowed"
	WrongAccount  Fault = "AccountChanged"
	Conflict      Fault = "NameConflict"
	Refused       Fault = "RequestRefused"
	TimedOut      Fault = "Timeout"
	Unavailable   Fault = "SageMakerUnavailable"
)

// Passes reports whether the fault is expected to go away with no one acting.
func (f Fault) Passes() bool {
	return !slices.Contains([]Fault{OverQuota, Denied, NoCredentials, NotAllowed, WrongAccount, Conflict, Refused}, f)
}

// Error is a failed call. The same failure always has the same message, so that repeating it does not rewrite a status.
type Error struct {
	Fault   Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

// FaultOf returns the fault of a failed call, and "" for nil and for any other error.
func FaultOf(err error) Fault {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Fault
	}
	return ""
}

// InDoubt reports whether a write that returned this error may have taken effect.
func InDoubt(err error) bool {
	fault := FaultOf(err)
	return fault == TimedOut || fault == Unavailable
}

var faultsByCode = map[string]Fault{
	"ResourceNotFound":            NoResource,
	"ResourceNotFoundException":   NoResource,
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

// validationFaults tells ValidationExceptions apart by how they start. Some prefixes contain later ones.
var validationFaults = []struct {
	prefix string
	fault  Fault
}{
	{"Could not find endpoint configuration", NoConfig},
	{"Could not find endpoint", NoEndpoint},
	{"Could not find model data", Refused},
	{"Could not find model package", Refused},
	{"Could not find model", NoModel},
	{"Cannot create already existing", Exists},
	{"Cannot update in-progress endpoint", Busy},
}

func classify(action string, err error) *Error {
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	_, invalid := errors.AsType[smithy.InvalidParamsError](err)
	fault := Unavailable
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{TimedOut, action + " timed out"}
	case invalid:
		fault = Refused
	case status == http.StatusTooManyRequests:
		fault = Throttled
	case status == http.StatusNotFound && action == "DeleteModel":
		fault = NoModel
	case answered && status/100 == 4:
		fault = faultOfAnswer(answer)
	}
	return &Error{fault, action + ": " + cause(err)}
}

func faultOfAnswer(answer smithy.APIError) Fault {
	if fault, ok := faultsByCode[answer.ErrorCode()]; ok {
		return fault
	}
	for _, known := range validationFaults {
		if strings.HasPrefix(answer.ErrorMessage(), known.prefix) {
			return known.fault
		}
	}
	return Refused
}

// cause drops the SDK's wrapping, which holds request IDs and port numbers.
func cause(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode() + ": " + answer.ErrorMessage()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

func credentialsError(role string, err error) *Error {
	// That STS is throttled or down does not make the credentials wrong.
	if _, answered := errors.AsType[smithy.APIError](err); answered {
		if failure := classify("getting credentials", err); failure.Fault.Passes() {
			return failure
		}
	}
	if role != "" {
		return &Error{NoCredentials, fmt.Sprintf("cannot assume the role %s: %s", role, cause(err))}
	}
	return &Error{NoCredentials, "the server has no usable AWS credentials; give it some in any of the SDK's usual ways (" + cause(err) + ")"}
}
