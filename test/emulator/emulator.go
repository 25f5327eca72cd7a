// Package emulator is a stateful stand-in for the parts of SageMaker, CloudWatch Logs and STS that mlplane uses.
//
// It follows AWS's documented state machines and errors, and has never been compared with the real service.
// An image with the tag "broken" fails wherever it runs. An access key that ends in 12 digits belongs to that account.
package emulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// DefaultAccount is that of an access key which names none.
const DefaultAccount = "123456789012"

// Emulator is an http.Handler.
type Emulator struct {
	clock clock.PassiveClock
	// step is how long each transition of an endpoint, and each trial, takes.
	step time.Duration

	mu        sync.Mutex
	regions   map[string]*region
	intercept func(Call) Fault
	calls     []Call
	harms     []string
}

// Call is one request.
type Call struct {
	Action, Account, Region string
	// Name is the resource's name or ARN, if the request has one.
	Name string
	Body []byte
	// Refusal is the emulator's own error, if it gave one. An injected error does not count.
	Refusal *Error
	// Applied is true if the request was carried out, even if its answer was then lost.
	Applied bool
}

// IsWrite reports whether the call would change something.
func (c Call) IsWrite() bool {
	return !strings.HasPrefix(c.Action, "Describe") && !strings.HasPrefix(c.Action, "List") &&
		c.Action != "FilterLogEvents" && !slices.Contains(stsActions, c.Action)
}

// Fault disturbs one call. The zero value does not.
type Fault struct {
	// Error is the answer.
	Error *Error
	// Applied has the request carried out in spite of Error, as when an answer is lost.
	Applied bool
	// Hang gives no answer until the caller gives up.
	Hang bool
	// Lag has a read answered as it would have been that long ago.
	Lag time.Duration
}

// Error is an error of AWS's.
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

// Intercept has every later call shown to decide, which must not call the emulator. Nil ends that.
func (e *Emulator) Intercept(decide func(Call) Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.intercept = decide
}

// Calls returns the log.
func (e *Emulator) Calls() []Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

// Harms describes each call that AWS would have let through, to the harm of a live endpoint.
func (e *Emulator) Harms() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.harms)
}

var (
	signature  = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)
	keyAccount = regexp.MustCompile(`\d{12}$`)
)

func (e *Emulator) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	signed := signature.FindStringSubmatch(request.Header.Get("Authorization"))
	if err != nil || signed == nil {
		writeError(w, &Error{http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token"})
		return
	}
	call := Call{Account: cmp.Or(keyAccount.FindString(signed[1]), DefaultAccount), Region: signed[2], Body: body}
	_, action, isJSON := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	if !isJSON {
		e.serveSTS(w, call)
		return
	}
	call.Action, call.Name = action, nameIn(body)
	answer, fault := e.handle(call)
	switch {
	case fault.Hang:
		<-request.Context().Done()
	case fault.Error != nil:
		writeError(w, fault.Error)
	default:
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		_, _ = w.Write(answer)
	}
}

func (e *Emulator) handle(call Call) (answer []byte, fault Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.intercept != nil {
		fault = e.intercept(call)
	}
	if fault.Applied || fault.Error == nil && !fault.Hang {
		r := e.region(call.Account, call.Region)
		r.asOf = r.now.Add(-fault.Lag)
		if action := actions[call.Action]; action == nil {
			call.Refusal = &Error{http.StatusBadRequest, "UnknownOperationException", call.Action + " is not emulated"}
		} else {
			answer, call.Refusal = action(r, call.Body)
		}
		call.Applied, fault.Error = call.Refusal == nil, cmp.Or(fault.Error, call.Refusal)
	}
	e.calls = append(e.calls, call)
	return answer, fault
}

func nameIn(body []byte) string {
	var names struct{ EndpointName, EndpointConfigName, ModelName, HyperParameterTuningJobName, ResourceArn, LogGroupName string }
	if json.Unmarshal(body, &names) != nil {
		return ""
	}
	return cmp.Or(names.EndpointName, names.EndpointConfigName, names.ModelName, names.HyperParameterTuningJobName, names.ResourceArn, names.LogGroupName)
}

func writeError(w http.ResponseWriter, failure *Error) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(failure.Status)
	_, _ = w.Write(encode(map[string]string{"__type": failure.Code, "message": failure.Message}))
}
