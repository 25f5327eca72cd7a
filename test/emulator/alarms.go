package emulator

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/fxamacker/cbor/v2"
	"k8s.io/apimachinery/pkg/util/runtime"
)

// putAlarm ignores the tags of an alarm that exists, as the API reference of PutMetricAlarm says.
func (r *region) putAlarm(in *cloudwatch.PutMetricAlarmInput) (*cloudwatch.PutMetricAlarmOutput, *Error) {
	// at returns the state at a given time: r.now for writes, and r.asOf, which may lag, for reads.
	if existing := r.alarms.at(*in.AlarmName, r.now); existing != nil {
		in.Tags = existing.Tags
	}
	r.alarms.set(*in.AlarmName, r.now, in)
	return &cloudwatch.PutMetricAlarmOutput{}, nil
}

// deleteAlarms skips a name that does not exist, as the API reference of DeleteAlarms says.
func (r *region) deleteAlarms(in *cloudwatch.DeleteAlarmsInput) (*cloudwatch.DeleteAlarmsOutput, *Error) {
	for _, name := range in.AlarmNames {
		r.alarms.set(name, r.now, nil)
	}
	return &cloudwatch.DeleteAlarmsOutput{}, nil
}

func (r *region) describeAlarms(in *cloudwatch.DescribeAlarmsInput) (*cloudwatch.DescribeAlarmsOutput, *Error) {
	out := &cloudwatch.DescribeAlarmsOutput{}
	for _, name := range in.AlarmNames {
		if alarm := r.alarms.at(name, r.asOf); alarm != nil {
			out.MetricAlarms = append(out.MetricAlarms, types.MetricAlarm{AlarmName: alarm.AlarmName, AlarmActions: alarm.AlarmActions})
		}
	}
	return out, nil
}

// CloudWatch uses the Smithy RPC v2 CBOR protocol. The emulator converts its messages to and from JSON.
const cborProtocol = "rpc-v2-cbor"

func cborToJSON(body []byte) ([]byte, error) {
	decoder, err := cbor.DecOptions{DefaultMapType: reflect.TypeFor[map[string]any]()}.DecMode()
	runtime.Must(err)
	var tree any
	if err := decoder.Unmarshal(body, &tree); err != nil {
		return nil, err
	}
	return json.Marshal(tree)
}

func writeCBOR(w http.ResponseWriter, status int, body []byte) {
	var tree any
	runtime.Must(json.Unmarshal(body, &tree))
	w.Header().Set("Content-Type", "application/cbor")
	w.Header().Set("Smithy-Protocol", cborProtocol)
	w.WriteHeader(status)
	_ = cbor.NewEncoder(w).Encode(tree)
}
