package subresource

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestSeatsAreLimitedAndFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s seats
		fill := func(ctx context.Context, name string, want int) {
			t.Helper()
			ctx = request.WithUser(ctx, &user.DefaultInfo{Name: name})
			for range want {
				if err := s.take(ctx); err != nil {
					t.Fatalf("%s: %v", name, err)
				}
			}
			if err := s.take(ctx); !apierrors.IsTooManyRequests(err) {
				t.Fatalf("%s got %v for one seat more than %d", name, err, want)
			}
		}
		first, leave := context.WithCancel(t.Context())
		fill(first, "first", maxStreamsPerUser)
		for i := range maxStreams/maxStreamsPerUser - 1 {
			fill(t.Context(), fmt.Sprint(i), maxStreamsPerUser)
		}
		fill(t.Context(), "late", 0)
		leave()
		synctest.Wait()
		fill(t.Context(), "first", maxStreamsPerUser)
	})
}
