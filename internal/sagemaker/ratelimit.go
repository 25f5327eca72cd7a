package sagemaker

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	burst = 10
	// maxQueueTime is how long a call may wait for the rate limit. A call that would wait longer fails, which frees its worker.
	maxQueueTime = 2 * time.Second
)

type pollKey struct{}

// AsPoll marks the context's calls as background polling, which has a low priority. They never wait, and leave half of each burst to other calls.
func AsPoll(ctx context.Context) context.Context {
	return context.WithValue(ctx, pollKey{}, true)
}

// rateLimiter limits each action separately, as AWS does.
type rateLimiter struct {
	qps float64

	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

func newRateLimiter(qps float64) *rateLimiter {
	return &rateLimiter{qps: qps, limiters: map[string]*rate.Limiter{}}
}

func (l *rateLimiter) wait(ctx context.Context, action string) error {
	limiter := l.forAction(action)
	ctx, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	if ctx.Value(pollKey{}) != nil && limiter.Tokens() < burst/2 || limiter.Wait(ctx) != nil {
		return Errorf(RateLimited, "%s is delayed by --sagemaker-qps", action)
	}
	return nil
}

func (l *rateLimiter) forAction(action string) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiters[action] == nil {
		qps := l.qps
		if strings.HasPrefix(action, "Describe") || action == "ListTags" {
			qps *= 2
		}
		l.limiters[action] = rate.NewLimiter(rate.Limit(qps), burst)
	}
	return l.limiters[action]
}
