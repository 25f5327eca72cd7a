package emulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
)

// The log groups of SageMaker. That of an endpoint ends in its name.
const (
	TrainingLogs = "/aws/sagemaker/TrainingJobs"
	EndpointLogs = "/aws/sagemaker/Endpoints/"
)

// logPageSize is far below AWS's, so that every reader must page.
const logPageSize = 50

// LogLine is one event in CloudWatch Logs.
type LogLine struct {
	Group, Stream, Text string
	Time                time.Time
}

type logEvent struct {
	ID        string `json:"eventId"`
	Stream    string `json:"logStreamName"`
	Message   string `json:"message"`
	Timestamp int64  `json:"timestamp"`
}

// position orders events by time and then by ID. It is also a page's token.
func (e logEvent) position() string { return fmt.Sprintf("%015d/%s", e.Timestamp, e.ID) }

// Log makes lines arrive now in a region of an account, whatever their own times are.
func (e *Emulator) Log(account, region string, lines ...LogLine) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.region(account, region)
	r.lines = append(r.lines, lines...)
}

// logEvents returns a group's events: those given to Log, and what its training jobs or its endpoint have
// printed by r.asOf, the time that reads see.
func (r *region) logEvents(group string) []logEvent {
	var events []logEvent
	add := func(id string, line LogLine) {
		if line.Group == group {
			events = append(events, logEvent{id, line.Stream, line.Text, line.Time.UnixMilli()})
		}
	}
	for i, line := range r.lines {
		add(fmt.Sprintf("given-%09d", i), line)
	}
	for _, j := range r.jobs.all(r.asOf) {
		for _, trial := range j.trials(r.asOf) {
			stream := *trial.TrainingJobName + "/algo-1-" + strconv.FormatInt(trial.CreationTime.Unix(), 10)
			add("auto-1-"+stream, LogLine{TrainingLogs, stream, "training " + *trial.TrainingJobName, *trial.TrainingStartTime})
			if end := trial.TrainingEndTime; end != nil {
				add("auto-2-"+stream, LogLine{TrainingLogs, stream, "training ended: " + string(trial.TrainingJobStatus), *end})
			}
		}
	}
	for _, e := range r.endpoints.all(r.asOf) {
		for _, variant := range e.ProductionVariants {
			stream := *variant.VariantName + "/i-0"
			add("auto-"+stream, LogLine{EndpointLogs + *e.EndpointName, stream, "serving " + *variant.VariantName, *e.CreationTime})
		}
	}
	return events
}

// logPage is not the SDK's type, whose members have other names than in this service's JSON.
type logPage struct {
	Events    []logEvent `json:"events"`
	NextToken string     `json:"nextToken"`
}

// filterLogEvents puts an empty page before each but the first, as AWS may.
func (r *region) filterLogEvents(in *cloudwatchlogs.FilterLogEventsInput) (*logPage, *Error) {
	backwards, from, size := in.StartFromHead != nil && !*in.StartFromHead, *cmp.Or(in.StartTime, new(int64)), *cmp.Or(in.Limit, new(int32(10000)))
	switch {
	case in.LogGroupName == nil || from < 0 || size < 1 || size > 10000 || in.LogStreamNamePrefix != nil && *in.LogStreamNamePrefix == "":
		return nil, badParameter("logGroupName, startTime, limit or logStreamNamePrefix failed to satisfy its constraint")
	case in.EndTime != nil && *in.EndTime < from:
		return nil, badParameter("endTime must not be before startTime")
	case backwards && time.UnixMilli(from).UTC().Year() < 2024:
		return nil, badParameter("startFromHead can be false only with a startTime from 2024 on")
	}
	events := r.logEvents(*in.LogGroupName)
	if len(events) == 0 {
		return nil, &Error{http.StatusBadRequest, "ResourceNotFoundException", "The specified log group does not exist."}
	}
	after := *cmp.Or(in.NextToken, new(""))
	if token, pause := strings.CutPrefix(after, "empty:"); pause {
		return &logPage{NextToken: token}, nil
	}
	direction := map[bool]int{false: 1, true: -1}[backwards]
	events = slices.DeleteFunc(events, func(e logEvent) bool {
		return e.Timestamp < from || in.EndTime != nil && e.Timestamp > *in.EndTime ||
			!strings.HasPrefix(e.Stream, *cmp.Or(in.LogStreamNamePrefix, new(""))) || after != "" && direction*cmp.Compare(e.position(), after) <= 0
	})
	slices.SortFunc(events, func(a, b logEvent) int {
		return direction * cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), cmp.Compare(a.ID, b.ID))
	})
	if size = min(size, logPageSize); len(events) > int(size) {
		return &logPage{Events: events[:size], NextToken: "empty:" + events[size-1].position()}, nil
	}
	return &logPage{Events: events}, nil
}

func badParameter(message string) *Error {
	return &Error{http.StatusBadRequest, "InvalidParameterException", message}
}
