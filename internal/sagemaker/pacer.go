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
	// longestWait is how long a call may queue. One that would wait longer gives up its worker instead.
	longestWait = 2 * time.Second
)

type pollKey struct{}

// AsPoll marks calls that only look for changes. They never queue, and leave half of each burst to the others.
func AsPoll(ctx context.Context) context.Context {
	return context.WithValue(ctx, pollKey{}, true)
}

// pacer limits each action by itself, as AWS does.
type pacer struct {
	qps float64

	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

func newPacer(qps float64) *pacer {
	return &pacer{qps: qps, limiters: map[string]*rate.Limiter{}}
}

func (p *pacer) admit(ctx context.Context, action string) error {
	limiter := p.limiter(action)
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if ctx.Value(pollKey{}) != nil && limiter.Tokens() < burst/2 || limiter.Wait(ctx) != nil {
		return &Error{Fault: Paced, Message: action + " is waiting for its turn under --sagemaker-qps"}
	}
	return nil
}

func (p *pacer) limiter(action string) *rate.Limiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limiters[action] == nil {
		qps := p.qps
		if strings.HasPrefix(action, "Describe") || action == "ListTags" {
			qps *= 2
		}
		p.limiters[action] = rate.NewLimiter(rate.Limit(qps), burst)
	}
	return p.limiters[action]
}
