package genericregistry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage/value"
)

// The limits on a stored object. Each leaves room below etcd's limit for the writes that must follow.
const (
	etcdRequestBytes = 1536 << 10
	// userSizeLimit leaves room for a finalizer and a status.
	userSizeLimit = etcdRequestBytes - 16<<10
	// controllerSizeLimit leaves room for a deletion timestamp and the finalizers of the garbage collector.
	controllerSizeLimit = etcdRequestBytes - 4<<10
	noSizeLimit         = math.MaxInt

	grpcTooLarge = "trying to send message larger than max"
)

type sizeLimitKey struct{}

// withSizeLimit returns a context in which sizeLimiter enforces the caller's limit. The limit can be changed through the pointer.
// A restore from backup or a migration from a CRD is not a request, and is limited only by etcd.
func withSizeLimit(ctx context.Context) (context.Context, *int) {
	limit := noSizeLimit
	if IsLoopbackRequest(ctx) {
		limit = controllerSizeLimit
	} else if _, isRequest := request.RequestInfoFrom(ctx); isRequest {
		limit = userSizeLimit
	}
	return context.WithValue(ctx, sizeLimitKey{}, &limit), &limit
}

// sizeLimiter checks the size of an object after it has been encoded and encrypted.
type sizeLimiter struct {
	value.Transformer
}

func (s sizeLimiter) TransformToStorage(ctx context.Context, data []byte, key value.Context) ([]byte, error) {
	stored, err := s.Transformer.TransformToStorage(ctx, data, key)
	if limit, limited := ctx.Value(sizeLimitKey{}).(*int); err == nil && limited && len(stored) > *limit {
		return nil, rpctypes.ErrRequestTooLarge
	}
	return stored, err
}

// tooLargeError is a 413.
type tooLargeError struct {
	*apierrors.StatusError
}

// GRPCStatus makes k8s.io/apiserver retry the write without managed fields, as it does when etcd rejects the size.
func (tooLargeError) GRPCStatus() *grpcstatus.Status {
	return grpcstatus.New(codes.ResourceExhausted, grpcTooLarge)
}

// asTooLarge turns the size errors of etcd, gRPC and sizeLimiter into a tooLargeError. It returns other errors unchanged.
func asTooLarge(err error) error {
	if !errors.Is(err, rpctypes.ErrRequestTooLarge) && (grpcstatus.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "larger than max")) {
		return err
	}
	return tooLargeError{apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a stored object, with its status, must be at most %d KiB", userSizeLimit>>10))}
}
