package kfdef

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	"github.com/mlplane/mlplane/internal/kfdef/render"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Planner fetches and renders.
type Planner struct {
	fetcher    *fetch.Fetcher
	render     func(context.Context, render.Request) ([]render.Result, error)
	allowedEnv []string
	// alwaysFetch is for someone who did not fetch the revisions in use, and must show that they could.
	alwaysFetch bool
}

// Planner returns the one planner of this process, so that the controller and plans share its limits.
// It keeps its cache below dataDir, and renders with this process's own binary.
func (o *Options) Planner(dataDir string) (*Planner, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.planner != nil {
		return o.planner, nil
	}
	cache, err := fetch.NewCache(filepath.Join(dataDir, "kfdef-sources"), o.cacheSize.Value())
	if err != nil {
		return nil, err
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	renderer := render.NewRenderer(binary, o.renderMemory.Value(), o.renderTimeout)
	o.planner = &Planner{fetcher: fetch.New(o.Sources, cache), render: renderer.Render, allowedEnv: o.AllowedEnv}
	return o.planner, nil
}

// Memory spares a KfDef the renders whose inputs have not changed. It is lost without harm.
type Memory struct {
	applications map[string]*application
	// complete is set while no application needs its sources on disk.
	complete bool
	fetched  time.Time
}

// Plan is what a KfDef should have in the cluster.
type Plan struct {
	Objects []apply.Object
	// Complete is false if an application could not be rendered, so that nothing may be pruned.
	Complete bool
	Problems []apply.Problem

	applications []*application
	sources      *sources
	request      render.Request
	// asked is set if the plan answers a new value of the refetch annotation.
	asked bool
}

// Plan renders a KfDef, and notes the revisions in its status. Only the end of ctx is an error; all else is a problem in the plan.
func (p *Planner) Plan(ctx context.Context, kfdef *kfdefv1.KfDef, client corev1client.SecretInterface, memory *Memory) (*Plan, error) {
	requested, interval := kfdef.Annotations[kfdefv1.RefetchAnnotation], kfdef.Spec.Interval
	plan := &Plan{request: requestFor(kfdef), Complete: true, sources: &sources{
		fetcher: p.fetcher, alwaysFetch: p.alwaysFetch, kfdef: kfdef, memory: memory, opened: map[string]opened{},
		secrets: &secrets{declared: kfdef.Spec.Secrets, client: client, allowedEnv: p.allowedEnv, values: map[string]string{}},
		refetch: requested != kfdef.Status.LastHandledRefetch || interval != nil && time.Since(memory.fetched) >= interval.Duration,
	}}
	var pending []*application
	for _, merged := range mergeApplications(&kfdef.Spec, plan.request.Stack) {
		a := plan.prepare(ctx, merged)
		if known := memory.applications[a.Name]; a.failure == nil && plan.isCurrent(ctx, known, a) {
			a = known
		} else if a.failure == nil {
			pending = append(pending, a)
		}
		plan.applications = append(plan.applications, a)
	}
	if err := p.renderAll(ctx, plan, pending); err != nil {
		return nil, err
	}
	memory.applications, memory.complete = map[string]*application{}, true
	for _, a := range plan.applications {
		memory.applications[a.Name], memory.complete = a, memory.complete && a.final
		plan.Objects = append(plan.Objects, a.objects...)
		if a.failure != nil {
			plan.Complete, plan.Problems = false, append(plan.Problems, *a.failure)
		}
	}
	for _, err := range plan.sources.stale {
		plan.Problems = append(plan.Problems, *fetchProblem("", fmt.Errorf("%w; the last revision stays in use", err)))
	}
	kfdef.Status.ReposCache = slices.SortedFunc(slices.Values(plan.sources.inUse), func(a, b kfdefv1.RepoCache) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.LocalPath, b.LocalPath))
	})
	if plan.sources.refetch && len(plan.sources.stale) == 0 {
		plan.asked = requested != kfdef.Status.LastHandledRefetch
		kfdef.Status.LastHandledRefetch, memory.fetched = requested, time.Now()
	}
	return plan, nil
}

// UntilRefetch returns how long it is until an interval has passed.
func (m *Memory) UntilRefetch(interval time.Duration) time.Duration {
	return interval - time.Since(m.fetched)
}
