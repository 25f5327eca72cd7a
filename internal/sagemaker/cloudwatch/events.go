package cloudwatch

import (
	"bytes"
	"context"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
)

const (
	maxPageSize = 10000
	// tailMargin lets one page also hold the events that share the millisecond of the tail's first.
	tailMargin = 100
	// timeFormat is the kubelet's.
	timeFormat = "2006-01-02T15:04:05.000000000Z07:00"
)

// earliestBackwardsRead is the earliest time from which CloudWatch reads backwards.
var earliestBackwardsRead = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

type event = types.FilteredLogEvent

type query struct {
	from      int64
	size      int32
	backwards bool
}

// page reads one page. An empty page may still have a next token.
func (r *reader) page(ctx context.Context, q query, token *string) (page *cloudwatchlogs.FilterLogEventsOutput, err error) {
	input := &cloudwatchlogs.FilterLogEventsInput{
		LogGroupName: &r.source.Group, StartTime: &q.from, EndTime: r.until, Limit: &q.size, NextToken: token,
	}
	if r.source.StreamPrefix != "" {
		input.LogStreamNamePrefix = &r.source.StreamPrefix
	}
	if q.backwards {
		input.StartFromHead = new(false)
	}
	err = r.retry(ctx, func() error {
		page, err = r.source.Session.Logs.FilterLogEvents(ctx, input)
		return err
	})
	// The group is created with its first line.
	if sagemaker.ReasonOf(err) == sagemaker.NoResource {
		return &cloudwatchlogs.FilterLogEventsOutput{}, nil
	}
	return page, err
}

// pages passes each page to visit, until that returns false.
func (r *reader) pages(ctx context.Context, q query, visit func([]event) (more bool, err error)) error {
	for token := (*string)(nil); ; {
		page, err := r.page(ctx, q, token)
		if err != nil {
			return err
		}
		if more, err := visit(page.Events); err != nil || !more {
			return err
		}
		if next := aws.ToString(page.NextToken); next == "" || next == aws.ToString(token) {
			return nil
		}
		token = page.NextToken
	}
}

// seekTail moves the cursor to count events before the end. It keeps none of them, as there may be any number.
func (r *reader) seekTail(ctx context.Context, count int64) error {
	var first *int64
	q := query{from: max(r.cursor.start, earliestBackwardsRead), size: int32(min(count, maxPageSize-tailMargin) + tailMargin), backwards: true}
	r.cursor = newCursor(q.from)
	err := r.pages(ctx, q, func(events []event) (bool, error) {
		for _, e := range events {
			at := aws.ToInt64(e.Timestamp)
			switch {
			case first == nil:
				first, r.cursor = &at, newCursor(at)
			case count > 0:
				r.cursor = newCursor(at)
			case at < r.cursor.start:
				return false, nil
			}
			// The tail may start among the events of one millisecond.
			if count--; count < 0 {
				r.cursor.markSeen(aws.ToString(e.EventId), at)
			}
		}
		return true, nil
	})
	// window holds the request's log options, such as follow and tailLines.
	if first != nil && !r.window.Follow {
		r.until = first
	}
	return err
}

// catchUp prints every new line, including those that arrived late.
func (r *reader) catchUp(ctx context.Context, out io.Writer) error {
	started := time.Now().UnixMilli()
	return r.print(ctx, out, r.cursor.start, func(reached int64) { r.cursor.advance(min(reached, started)) })
}

// print writes the new events from a time on. If reached is set, it is called with the last timestamp of each page.
func (r *reader) print(ctx context.Context, out io.Writer, from int64, reached func(int64)) error {
	return r.pages(ctx, query{from: from, size: maxPageSize}, func(events []event) (bool, error) {
		var text bytes.Buffer
		for _, e := range events {
			if r.cursor.markSeen(aws.ToString(e.EventId), aws.ToInt64(e.Timestamp)) {
				r.format(&text, e)
			}
		}
		if reached != nil && len(events) > 0 {
			reached(aws.ToInt64(events[len(events)-1].Timestamp))
		}
		_, err := text.WriteTo(out)
		return true, err
	})
}

func (r *reader) format(text *bytes.Buffer, e event) {
	var prefix string
	if r.window.Prefix {
		prefix = "[" + aws.ToString(e.LogStreamName) + "] "
	}
	if r.window.Timestamps {
		prefix += time.UnixMilli(aws.ToInt64(e.Timestamp)).UTC().Format(timeFormat) + " "
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(aws.ToString(e.Message), "\n"), "\n") {
		text.WriteString(prefix + line + "\n")
	}
}
