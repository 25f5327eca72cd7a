package subresource

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"
)

const (
	maxStreams        = 256
	maxStreamsPerUser = 64
)

// seats limits the open streams of one kind, since the server's limits on requests in flight leave streams out.
type seats struct {
	mu     sync.Mutex
	taken  int
	byUser map[string]int
}

// take holds a seat until the context ends.
func (s *seats) take(ctx context.Context) error {
	var name string
	if user, ok := request.UserFrom(ctx); ok {
		name = user.GetName()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= maxStreams || s.byUser[name] >= maxStreamsPerUser {
		return apierrors.NewTooManyRequests(fmt.Sprintf(
			"too many logs of this kind are open: the limit is %d for each user, and %d in all", maxStreamsPerUser, maxStreams), 1)
	}
	if s.byUser == nil {
		s.byUser = map[string]int{}
	}
	s.taken++
	s.byUser[name]++
	context.AfterFunc(ctx, func() { s.free(name) })
	return nil
}

func (s *seats) free(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	if s.byUser[name]--; s.byUser[name] == 0 {
		delete(s.byUser, name)
	}
}
