package seats

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestSeatsAreLimitedAndFreed(t *testing.T) {
	s := Seats{All: 3, PerUser: 2}
	fill := func(name string, want int) (leave func()) {
		t.Helper()
		ctx := request.WithUser(t.Context(), &user.DefaultInfo{Name: name})
		for range want {
			var err error
			if leave, err = s.Take(ctx); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if _, err := s.Take(ctx); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("%s got %v for one seat more than %d", name, err, want)
		}
		return leave
	}
	leave := fill("first", 2)
	fill("second", 1)
	fill("late", 0)
	leave()
	fill("first", 1)
}
