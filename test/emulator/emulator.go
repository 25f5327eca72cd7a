// Package emulator is a stateful fake of the parts of SageMaker, Application Auto Scaling, CloudWatch and STS that mlplane uses.
//
// Each rule names its source: AWS's API reference, the SageMaker developer guide, or a user's report. It has never been
// compared with the real services. An image with the tag "broken" fails wherever it runs, and the first trial (training job)
// of one with the tag "diverges" reports NaN. An access key that ends in 12 digits belongs to that account.
package emulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// DefaultAccount is the account of an access key that does not end in an account ID.
const DefaultAccount = "123456789012"

// Emulator is an http.Handler.
type Emulator struct {
	clock clock.PassiveClock
	// step is how long each transition of an endpoint, and each trial, takes.
	step time.Duration

	mu          sync.Mutex
	regions     map[string]*region
	intercept   func(Call) Fault
	calls       []Call
	unsafeCalls []string
	// deployFailures are the reasons with which the next deployments fail.
	deployFailures []string
}

// Call is one request.
type Call struct {
	Action, Account, Region string
	// Name is the resource's name or ARN, if the request has one.
	Name string
	Body []byte
	// Rejection is the emulator's own error, if it gave one. An injected error does not count.
	Rejection *Error
	// Applied is true if the request was carried out, even if its response was then lost.
	Applied bool
}

// IsWrite reports whether the call would change something.
func (c Call) IsWrite() bool {
	return !strings.HasPrefix(c.Action, "Describe") && !strings.HasPrefix(c.Action, "List") &&
		c.Action != "FilterLogEvents" && !slices.Contains(stsActions, c.Action)
}

// Fault is a failure to inject into one call. The zero value injects none.
type Fault struct {
	// Error is the response.
	Error *Error
	// Applied carries the request out in spite of Error, as when a response is lost.
	Applied bool
	// Hang sends no response until the caller gives up.
	Hang bool
	// Drop closes the connection without a response. It applies to STS.
	Drop bool
	// Lag makes a read return the state of that long ago.
	Lag time.Duration
}

// Error is an error response of AWS.
type Error struct {
	Status        int
	Code, Message string
}

// Errors to inject.
var (
	Throttling = &Error{http.StatusBadRequest, "ThrottlingException", "Rate exceeded"}
	Outage     = &Error{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unavailable"}
	Denial     = &Error{http.StatusBadRequest, "AccessDeniedException", "User is not authorized to perform this action"}
	Revoked    = &Error{http.StatusBadRequest, "UnrecognizedClientException", "The security token included in the request is invalid."}
	OverQuota  = &Error{http.StatusBadRequest, "ResourceLimitExceeded", "The account-level service limit 'ml.m5.large for endpoint usage' is 0 Instances"}
)

func invalid(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, "ValidationException", fmt.Sprintf(format, args...)}
}

// New returns an emulator that holds nothing.
func New(clock clock.PassiveClock, step time.Duration) *Emulator {
	return &Emulator{clock: clock, step: step, regions: map[string]*region{}}
}

// Intercept passes every later call to decide, which must not call the emulator. Nil removes the function.
func (e *Emulator) Intercept(decide func(Call) Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.intercept = decide
}

// Calls returns all calls so far.
func (e *Emulator) Calls() []Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

// UnsafeCalls describes each call that AWS would have accepted, but that damages a live endpoint.
func (e *Emulator) UnsafeCalls() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.unsafeCalls)
}

var (
	signature  = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)
	keyAccount = regexp.MustCompile(`\d{12}$`)
)

func (e *Emulator) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	call := Call{Account: DefaultAccount, Body: body}
	signed := signature.FindStringSubmatch(request.Header.Get("Authorization"))
	if signed != nil {
		call.Account, call.Region = cmp.Or(keyAccount.FindString(signed[1]), DefaultAccount), signed[2]
	}
	_, action, isJSON := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	write := writeJSON
	if request.Header.Get("Smithy-Protocol") == cborProtocol {
		action, write = path.Base(request.URL.Path), writeCBOR
		call.Body, err = cborToJSON(body)
	} else if !isJSON {
		e.serveSTS(w, call)
		return
	}
	fault := Fault{Error: &Error{http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token"}}
	var response []byte
	if err == nil && signed != nil {
		call.Action, call.Name = action, nameIn(call.Body)
		response, fault = e.handle(call)
	}
	switch {
	case fault.Hang:
		<-request.Context().Done()
	case fault.Error != nil:
		write(w, fault.Error.Status, encode(map[string]string{"__type": fault.Error.Code, "message": fault.Error.Message}))
	default:
		write(w, http.StatusOK, response)
	}
}

func (e *Emulator) handle(call Call) (response []byte, fault Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.intercept != nil {
		fault = e.intercept(call)
	}
	if fault.Applied || fault.Error == nil && !fault.Hang {
		r := e.region(call.Account, call.Region)
		r.asOf = r.now.Add(-fault.Lag)
		if action := actions[call.Action]; action == nil {
			call.Rejection = &Error{http.StatusBadRequest, "UnknownOperationException", call.Action + " is not emulated"}
		} else {
			response, call.Rejection = action(r, call.Body)
		}
		call.Applied, fault.Error = call.Rejection == nil, cmp.Or(fault.Error, call.Rejection)
	}
	e.calls = append(e.calls, call)
	return response, fault
}

func nameIn(body []byte) string {
	var names struct{ EndpointName, EndpointConfigName, ModelName, HyperParameterTuningJobName, ResourceArn, LogGroupName, ResourceId string }
	if json.Unmarshal(body, &names) != nil {
		return ""
	}
	return cmp.Or(names.EndpointName, names.EndpointConfigName, names.ModelName, names.HyperParameterTuningJobName, names.ResourceArn, names.LogGroupName, names.ResourceId)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
