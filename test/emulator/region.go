package emulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
)

// region is what one account has in one region.
type region struct {
	*Emulator
	account, name string
	// Writes see the state of now, and reads that of asOf.
	now, asOf time.Time

	models    history[sdk.DescribeModelOutput]
	configs   history[sdk.DescribeEndpointConfigOutput]
	endpoints history[sdk.DescribeEndpointOutput]
	jobs      history[job]
	// targets are keyed by resource ID.
	targets history[Target]
	alarms  history[cloudwatch.PutMetricAlarmInput]
	// tags are keyed by ARN.
	tags history[map[string]string]
	// lines are those given to Log.
	lines []LogLine
}

func (e *Emulator) region(account, name string) *region {
	key := account + "/" + name
	if e.regions[key] == nil {
		e.regions[key] = &region{Emulator: e, account: account, name: name}
	}
	r := e.regions[key]
	r.now = e.clock.Now().Truncate(time.Millisecond)
	r.asOf = r.now
	return r
}

// history holds every state of each resource of a kind, including the future one that a transition will end in.
// Nothing therefore runs in the background, and a stale read is a read of an earlier time.
type history[T any] struct {
	states map[string][]state[T]
}

type state[T any] struct {
	from time.Time
	// value is nil while the resource does not exist. It is never changed.
	value *T
}

// set replaces all states from that time on.
func (h *history[T]) set(name string, from time.Time, value *T) {
	if h.states == nil {
		h.states = map[string][]state[T]{}
	}
	past := slices.DeleteFunc(h.states[name], func(s state[T]) bool { return s.from.After(from) })
	h.states[name] = append(past, state[T]{from, value})
}

func (h *history[T]) at(name string, when time.Time) *T {
	for _, s := range slices.Backward(h.states[name]) {
		if !s.from.After(when) {
			return s.value
		}
	}
	return nil
}

// hasIgnoringCase is for names that AWS documents as case-insensitive.
func (h *history[T]) hasIgnoringCase(name string, when time.Time) bool {
	for other := range h.states {
		if strings.EqualFold(other, name) && h.at(other, when) != nil {
			return true
		}
	}
	return false
}

// all is sorted by name.
func (h *history[T]) all(when time.Time) []*T {
	var values []*T
	for _, name := range slices.Sorted(maps.Keys(h.states)) {
		if value := h.at(name, when); value != nil {
			values = append(values, value)
		}
	}
	return values
}

// arn has the name in lower case, as users report of AWS.
func (r *region) arn(kind, name string) string {
	return fmt.Sprintf("arn:aws:sagemaker:%s:%s:%s/%s", r.name, r.account, kind, strings.ToLower(name))
}

func (r *region) recordUnsafeCall(format string, args ...any) {
	r.unsafeCalls = append(r.unsafeCalls, fmt.Sprintf(format, args...))
}

func isBroken(image *string) bool { return strings.HasSuffix(aws.ToString(image), ":broken") }

func (r *region) setTags(arn string, base map[string]string, added []types.Tag) *Error {
	tags := map[string]string{}
	maps.Copy(tags, base)
	for _, tag := range added {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	// API reference, AddTags.
	if len(tags) > 50 {
		return invalid("A resource can have at most 50 tags")
	}
	r.tags.set(arn, r.now, &tags)
	return nil
}

func (r *region) tagsOf(arn string) (map[string]string, *Error) {
	if tags := r.tags.at(arn, r.now); tags != nil {
		return *tags, nil
	}
	for kind, words := range map[string]string{":model/": "model", ":endpoint-config/": "endpoint configuration", ":endpoint/": "endpoint"} {
		if strings.Contains(arn, kind) {
			return nil, invalid("Could not find %s %q.", words, arn)
		}
	}
	return nil, noJob(arn)
}

func (r *region) addTags(in *sdk.AddTagsInput) (*sdk.AddTagsOutput, *Error) {
	tags, failure := r.tagsOf(aws.ToString(in.ResourceArn))
	if failure != nil {
		return nil, failure
	}
	return &sdk.AddTagsOutput{Tags: in.Tags}, r.setTags(*in.ResourceArn, tags, in.Tags)
}

func (r *region) deleteTags(in *sdk.DeleteTagsInput) (*sdk.DeleteTagsOutput, *Error) {
	tags, failure := r.tagsOf(aws.ToString(in.ResourceArn))
	if failure != nil {
		return nil, failure
	}
	if len(in.TagKeys) < 1 || len(in.TagKeys) > 50 {
		return nil, invalid("tagKeys must have between 1 and 50 members")
	}
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(in.TagKeys, key) })
	return &sdk.DeleteTagsOutput{}, r.setTags(*in.ResourceArn, tags, nil)
}

func (r *region) listTags(in *listInput) (*sdk.ListTagsOutput, *Error) {
	seen := r.tags.at(in.ResourceArn, r.asOf)
	if _, failure := r.tagsOf(in.ResourceArn); failure != nil && seen == nil {
		return nil, failure
	}
	var all []types.Tag
	if seen != nil {
		for _, key := range slices.Sorted(maps.Keys(*seen)) {
			all = append(all, types.Tag{Key: &key, Value: new((*seen)[key])})
		}
	}
	tags, next, failure := page(all, in)
	return &sdk.ListTagsOutput{Tags: tags, NextToken: next}, failure
}
