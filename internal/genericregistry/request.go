package genericregistry

import (
	"context"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// IDHeader carries the ID of the server's etcd data in every response. It also distinguishes our responses from those of a CRD.
const IDHeader = "Mlplane-Store"

type loopbackRequestKey struct{}

// WithLoopbackRequest marks a request as coming from this process.
func WithLoopbackRequest(ctx context.Context) context.Context {
	return context.WithValue(ctx, loopbackRequestKey{}, true)
}

// IsLoopbackRequest reports whether this process made the request, over its loopback connection.
// A user name could be impersonated; this context value cannot.
func IsLoopbackRequest(ctx context.Context) bool {
	return ctx.Value(loopbackRequestKey{}) != nil
}

// RequestVersion returns the API version in the request's URL.
func RequestVersion(ctx context.Context) string {
	info, ok := request.RequestInfoFrom(ctx)
	if !ok {
		return ""
	}
	return info.APIVersion
}
