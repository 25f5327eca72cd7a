package kfdef

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	"github.com/mlplane/mlplane/internal/kfdef/render"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Renderer fetches and renders KfDefs.
type Renderer struct {
	fetcher    *fetch.Fetcher
	render     func(context.Context, render.Request) ([]render.Result, error)
	allowedEnv []string
	// alwaysFetch is set for the plan subresource, so that a caller sees only sources that they can fetch themselves.
	alwaysFetch bool
}

// Renderer returns the one renderer of this process, so that the controller and plans share its limits.
// It keeps its cache below dataDir, and renders with this process's own binary. host is nil without a cluster.
func (o *Options) Renderer(dataDir string, host *rest.Config) (*Renderer, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.renderer != nil {
		return o.renderer, nil
	}
	cache, err := fetch.NewCache(filepath.Join(dataDir, "kfdef-sources"), o.cacheSize.Value())
	if err != nil {
		return nil, err
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	allowed := o.Sources
	if host != nil {
		allowed.Cluster = &allow.ClusterNetwork{}
		if allowed.Cluster.Client, err = kubernetes.NewForConfig(host); err != nil {
			return nil, err
		}
	}
	processes := render.NewRenderer(binary, o.renderMemory.Value(), o.renderTimeout)
	o.renderer = &Renderer{fetcher: fetch.New(allowed, cache), render: processes.Render, allowedEnv: o.AllowedEnv}
	return o.renderer, nil
}

// Cache holds a KfDef's rendered applications, so that only changed ones are rendered again. Losing it only costs time.
type Cache struct {
	applications map[string]*application
	// complete is set while every render is cached, so that no source is needed on disk.
	complete bool
	fetched  time.Time
}

// UntilRefetch returns how long it is until an interval has passed.
func (c *Cache) UntilRefetch(interval time.Duration) time.Duration {
	return interval - time.Since(c.fetched)
}

// Revision is the rendered form of a KfDef.
type Revision struct {
	Applications []apply.Application
	// Problems are those of fetching and rendering.
	Problems []apply.Problem
	// RefetchRequested is set if the revision was fetched for a new value of the annotation mlplane.io/refetch.
	RefetchRequested bool

	applications []*application
	sources      *sources
	request      render.Request
}

// Redactor returns a function that hides the revision's secret values in a text.
func (revision *Revision) Redactor() func(string) string { return revision.sources.secrets.redactor() }

// Render fetches and renders a KfDef, and records the commit or digest of each source in its status.
// It returns an error only if ctx ends. Other failures are listed in Revision.Problems.
func (r *Renderer) Render(ctx context.Context, kfdef *kfdefv1.KfDef, client corev1client.SecretInterface, cache *Cache) (*Revision, error) {
	annotation, interval := kfdef.Annotations[kfdefv1.RefetchAnnotation], kfdef.Spec.Interval
	revision := &Revision{request: requestFor(kfdef), sources: &sources{
		fetcher: r.fetcher, alwaysFetch: r.alwaysFetch, kfdef: kfdef, cache: cache, opened: map[string]opened{},
		secrets: &secrets{kfdef: kfdef, client: client, allowedEnv: r.allowedEnv, values: map[string]string{}},
		refetch: annotation != kfdef.Status.LastHandledRefetch || interval != nil && time.Since(cache.fetched) >= interval.Duration,
	}}
	var pending []*application
	for _, merged := range mergeApplications(&kfdef.Spec, revision.request.Stack) {
		a := revision.prepare(ctx, merged)
		if known := cache.applications[a.Name]; a.failure == nil && revision.isCurrent(ctx, known, a) {
			a = known
		} else if a.failure == nil {
			pending = append(pending, a)
		}
		revision.applications = append(revision.applications, a)
	}
	if err := r.renderAll(ctx, revision, pending); err != nil {
		return nil, err
	}
	cache.applications, cache.complete = map[string]*application{}, true
	for _, a := range revision.applications {
		cache.applications[a.Name], cache.complete = a, cache.complete && a.cacheable
		revision.Applications = append(revision.Applications, apply.Application{
			Name: a.Name, DependsOn: dependenciesOf(&kfdef.Spec, a.Name), Revision: a.revision(), Failed: a.failure != nil, Objects: a.objects,
		})
		if a.failure != nil {
			revision.Problems = append(revision.Problems, *a.failure)
		}
	}
	// stale has the errors of the failed fetches whose previous download stays in use.
	for _, err := range revision.sources.stale {
		revision.Problems = append(revision.Problems, *fetchProblem("", fmt.Errorf("%w; the last revision stays in use", err)))
	}
	kfdef.Status.ReposCache = revision.sources.status()
	if revision.sources.refetch && len(revision.sources.stale) == 0 {
		revision.RefetchRequested = annotation != kfdef.Status.LastHandledRefetch
		kfdef.Status.LastHandledRefetch, cache.fetched = annotation, time.Now()
	}
	return revision, nil
}
