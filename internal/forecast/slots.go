package forecast

import (
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxPlans leaves the KfDef controller one of the four processes that render.
	maxPlans = 3
	// maxPlansOfUser leaves a slot to other users.
	maxPlansOfUser    = 2
	retryAfterSeconds = 2
)

// slots limits the plans of one kind that are under way.
type slots struct {
	mu sync.Mutex
	// users has an entry for each plan.
	users []string
}

// take never waits: time in a queue would be missing from the plan's own.
func (s *slots) take(user string) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := 0
	for _, other := range s.users {
		if other == user {
			own++
		}
	}
	if len(s.users) >= maxPlans || own >= maxPlansOfUser {
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf(
			"at most %d plans of a kind are made at a time, and %d for one user; try again shortly", maxPlans, maxPlansOfUser), retryAfterSeconds)
	}
	s.users = append(s.users, user)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.users, user)
		s.users = slices.Delete(s.users, i, i+1)
	}, nil
}
