package sagemaker

import (
	"context"
	"io"
	"strings"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// StandIn answers calls in SageMaker's place. Inputs and outputs are the SDK's types.
type StandIn interface {
	// Read may call send to ask SageMaker.
	Read(input any, send func() (any, error)) (output any, err error)
	// Write gets each call that is not a read, with the body that would have been sent.
	Write(action string, input any, body []byte) (output any, err error)
}

type standInKey struct{}

// WithStandIn has a stand-in see the calls that are made with the context. Only reads can then reach SageMaker.
func WithStandIn(ctx context.Context, standIn StandIn) context.Context {
	return context.WithValue(ctx, standInKey{}, standIn)
}

func isRead(action string) bool {
	return strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "List")
}

// route comes before all else in a call.
func (s *Session) route(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
	standIn, ok := ctx.Value(standInKey{}).(StandIn)
	if !ok {
		return s.call(ctx, in, next)
	}
	action := middleware.GetOperationName(ctx)
	if !isRead(action) {
		// The SDK checks and encodes it, and divertWrites then takes it.
		if out, metadata, err = next.HandleInitialize(ctx, in); err != nil {
			return out, metadata, classify(action, err)
		}
		return out, metadata, nil
	}
	out.Result, err = standIn.Read(in.Parameters, func() (any, error) {
		answer, _, err := s.call(ctx, in, next)
		return answer.Result, err
	})
	return out, metadata, err
}

// divertWrites comes once a request is encoded, and before it is signed.
func divertWrites(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler,
) (out middleware.SerializeOutput, metadata middleware.Metadata, err error) {
	standIn, ok := ctx.Value(standInKey{}).(StandIn)
	action := middleware.GetOperationName(ctx)
	if !ok || isRead(action) {
		return next.HandleSerialize(ctx, in)
	}
	body, err := io.ReadAll(in.Request.(*smithyhttp.Request).GetStream())
	if err == nil {
		out.Result, err = standIn.Write(action, in.Parameters, body)
	}
	return out, metadata, err
}
