package emulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/runtime"
)

var actions = map[string]func(*region, []byte) ([]byte, *Error){
	"CreateModel":                                action((*region).createModel),
	"DescribeModel":                              action((*region).describeModel),
	"DeleteModel":                                action((*region).deleteModel),
	"CreateEndpointConfig":                       action((*region).createConfig),
	"DescribeEndpointConfig":                     action((*region).describeConfig),
	"DeleteEndpointConfig":                       action((*region).deleteConfig),
	"CreateEndpoint":                             action((*region).createEndpoint),
	"DescribeEndpoint":                           action((*region).describeEndpoint),
	"UpdateEndpoint":                             action((*region).updateEndpoint),
	"UpdateEndpointWeightsAndCapacities":         action((*region).scaleEndpoint),
	"DeleteEndpoint":                             action((*region).deleteEndpoint),
	"ListEndpoints":                              action((*region).listEndpoints),
	"CreateHyperParameterTuningJob":              action((*region).createJob),
	"DescribeHyperParameterTuningJob":            action((*region).describeJob),
	"StopHyperParameterTuningJob":                action((*region).stopJob),
	"DeleteHyperParameterTuningJob":              action((*region).deleteJob),
	"ListHyperParameterTuningJobs":               action((*region).listJobs),
	"ListTrainingJobsForHyperParameterTuningJob": action((*region).listTrials),
	"AddTags":                                    action((*region).addTags),
	"DeleteTags":                                 action((*region).deleteTags),
	"ListTags":                                   action((*region).listTags),
	"FilterLogEvents":                            action((*region).filterLogEvents),
	"DescribeTrainingJob":                        action((*region).describeTrial),
	"RegisterScalableTarget":                     action((*region).registerTarget),
	"DeregisterScalableTarget":                   action((*region).deregisterTarget),
	"DescribeScalableTargets":                    action((*region).describeTargets),
	"PutScalingPolicy":                           action((*region).putPolicy),
	"DeleteScalingPolicy":                        action((*region).deletePolicy),
	"DescribeScalingPolicies":                    action((*region).describePolicies),
	"PutScheduledAction":                         action((*region).putSchedule),
	"DeleteScheduledAction":                      action((*region).deleteSchedule),
	"DescribeScheduledActions":                   action((*region).describeSchedules),
	"TagResource":                                action((*region).tagTarget),
	"UntagResource":                              action((*region).untagTarget),
	"PutMetricAlarm":                             action((*region).putAlarm),
	"DeleteAlarms":                               action((*region).deleteAlarms),
	"DescribeAlarms":                             action((*region).describeAlarms),
}

// action validates a request against the SDK's model: its fields, their types, and the values of its enums.
func action[In, Out any](do func(*region, *In) (*Out, *Error)) func(*region, []byte) ([]byte, *Error) {
	return func(r *region, body []byte) ([]byte, *Error) {
		var input In
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&input); err != nil {
			return nil, invalid("%v", err)
		}
		if failure := checkEnums(reflect.ValueOf(input)); failure != nil {
			return nil, failure
		}
		output, failure := do(r, &input)
		return encode(output), failure
	}
}

func checkEnums(value reflect.Value) (failure *Error) {
	switch value.Kind() {
	case reflect.Pointer:
		return checkEnums(value.Elem())
	case reflect.Slice:
		for i := 0; i < value.Len() && failure == nil; i++ {
			failure = checkEnums(value.Index(i))
		}
	case reflect.Struct:
		for i := 0; i < value.NumField() && failure == nil; i++ {
			failure = checkEnums(value.Field(i))
		}
	case reflect.String:
		if values := value.MethodByName("Values"); values.IsValid() && value.String() != "" {
			for _, known := range values.Call(nil)[0].Seq2() {
				if known.Equal(value) {
					return nil
				}
			}
			return invalid("1 validation error detected: Value '%s' failed to satisfy constraint: Member must satisfy enum value set of %s", value, value.Type().Name())
		}
	default:
	}
	return failure
}

// encode writes the SDK's types as AWS's JSON protocol does: without what is unset, and with times in seconds.
func encode(output any) []byte {
	data, err := json.Marshal(toJSONValue(reflect.ValueOf(output)))
	runtime.Must(err)
	return data
}

func toJSONValue(value reflect.Value) any {
	switch value.Kind() {
	case reflect.Pointer:
		return toJSONValue(value.Elem())
	case reflect.Invalid:
		return nil
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = toJSONValue(value.Index(i))
		}
		return items
	case reflect.Struct:
		if t, ok := value.Interface().(time.Time); ok {
			return json.Number(fmt.Sprintf("%d.%03d", t.Unix(), t.UnixMilli()%1000))
		}
		members := map[string]any{}
		for field, member := range value.Fields() {
			if field.IsExported() && !member.IsZero() {
				members[cmp.Or(field.Tag.Get("json"), field.Name)] = toJSONValue(member)
			}
		}
		return members
	case reflect.Float32:
		// The JSON protocol sends NaN as a string.
		if math.IsNaN(value.Float()) {
			return "NaN"
		}
		return value.Interface()
	default:
		return value.Interface()
	}
}

// listInput is the input of the List calls. It is not the SDK's, whose times do not decode from seconds.
type listInput struct {
	HyperParameterTuningJobName, ResourceArn string
	CreationTimeAfter                        float64
	MaxResults                               int
	NextToken, SortBy, SortOrder             string
}

func (l *listInput) includes(created time.Time) bool {
	return float64(created.UnixMilli())/1000 > l.CreationTimeAfter
}

func page[T any](all []T, request *listInput) ([]T, *string, *Error) {
	size, start := request.MaxResults, 0
	if size == 0 {
		size = 10
	}
	if request.NextToken != "" {
		var err error
		if start, err = strconv.Atoi(request.NextToken); err != nil || start < 0 {
			return nil, nil, invalid("Invalid pagination token")
		}
	}
	if size < 1 || size > 100 {
		return nil, nil, invalid("Value '%d' at 'maxResults' failed to satisfy constraint: Member must be between 1 and 100", size)
	}
	if rest := all[min(start, len(all)):]; len(rest) <= size {
		return append([]T{}, rest...), nil, nil
	}
	return all[start : start+size], new(strconv.Itoa(start + size)), nil
}

var legalName = regexp.MustCompile(`^[a-zA-Z0-9](-*[a-zA-Z0-9])*$`)

func checkName(name *string, maxLength int) *Error {
	if name == nil || len(*name) > maxLength || !legalName.MatchString(*name) {
		return invalid("1 validation error detected: a name failed to satisfy constraint: Member must match %s, with length at most %d", legalName, maxLength)
	}
	return nil
}
