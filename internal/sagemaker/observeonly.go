package sagemaker

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/smithy-go/middleware"

	"github.com/mlplane/mlplane/internal/storage/recovery/observeonly"
)

// readActionPrefixes start the names of the AWS actions that change nothing. Any other action counts as a write.
var readActionPrefixes = []string{"Describe", "List", "Get", "Filter", "AssumeRole"}

// addObserveOnly blocks the writes of an object that has a recovery hold, which pauses it after a restore of etcd.
// It must be added last, so that it runs first.
func addObserveOnly(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("observeOnly", blockWrites), middleware.Before)
}

func blockWrites(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	recorder, action := observeonly.From(ctx), middleware.GetOperationName(ctx)
	if recorder == nil {
		return next.HandleInitialize(ctx, in)
	}
	if !slices.ContainsFunc(readActionPrefixes, func(prefix string) bool { return strings.HasPrefix(action, prefix) }) {
		return middleware.InitializeOutput{}, middleware.Metadata{}, recorder.Block(describeCall(action, in.Parameters))
	}
	out, metadata, err := next.HandleInitialize(ctx, in)
	if err != nil {
		recorder.ReadFailed()
	}
	return out, metadata, err
}

// describeCall returns the action, followed by the names of the resources in its input.
func describeCall(action string, input any) string {
	for field, value := range reflect.ValueOf(input).Elem().Fields() {
		if field.IsExported() && (strings.HasSuffix(field.Name, "Name") || field.Name == "ResourceArn" || field.Name == "ResourceId") {
			if name, _ := value.Interface().(*string); name != nil {
				action += " " + field.Name + "=" + *name
			}
		}
	}
	return action
}
