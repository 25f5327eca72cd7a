package kfdef

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	"github.com/mlplane/mlplane/internal/kfdef/render"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// sources picks the revision (commit or digest) of each source for one reconcile: the one in the status, unless a fetch is due.
type sources struct {
	fetcher     *fetch.Fetcher
	kfdef       *kfdefv1.KfDef
	secrets     *secrets
	cache       *Cache
	refetch     bool
	alwaysFetch bool

	opened map[string]opened
	inUse  []kfdefv1.RepoCache
	// stale has the errors of the fetches for which the previous revision stays in use.
	stale []error
}

type opened struct {
	source render.Source
	err    error
}

func (s *sources) declared(name string) (kfdefv1.Repo, source.URI, error) {
	i := slices.IndexFunc(s.kfdef.Spec.Repos, func(repo kfdefv1.Repo) bool { return repo.Name == name })
	if i < 0 {
		return kfdefv1.Repo{}, source.URI{}, fmt.Errorf("spec.repos has no repo %q", name)
	}
	repo := s.kfdef.Spec.Repos[i]
	uri, err := source.Parse(repo.URI)
	if err != nil {
		err = fmt.Errorf("the uri of repo %s: %w", name, err)
	}
	return repo, uri, err
}

func (s *sources) credentials(ctx context.Context, repo kfdefv1.Repo) (map[string][]byte, error) {
	if repo.SecretRef == nil {
		return nil, nil
	}
	return s.secrets.data(ctx, repo.SecretRef.Name, "")
}

func (s *sources) repo(ctx context.Context, name string) (render.Source, error) {
	repo, uri, err := s.declared(name)
	if err != nil {
		return render.Source{}, err
	}
	return s.open(ctx, name, "repo "+name, uri, func(uri source.URI) (fetch.Copy, error) {
		secret, err := s.credentials(ctx, repo)
		if err != nil {
			return fetch.Copy{}, err
		}
		return s.fetcher.Fetch(ctx, fetch.Request{URI: uri, Secret: secret})
	})
}

// remote opens what a kustomization in a repo names by its address. The repo's credentials go only to the repo's host.
func (s *sources) remote(ctx context.Context, remote render.Remote, repoName string) (render.Source, error) {
	name := source.Redact(remote.URI)
	repo, repoURI, err := s.declared(repoName)
	uri := source.URI{Kind: source.HTTP}
	if err == nil && remote.File {
		uri.URL, err = url.Parse(remote.URI)
	} else if err == nil {
		uri, err = source.Parse(remote.URI)
	}
	if err != nil {
		return render.Source{}, fmt.Errorf("the remote base %s: %w", name, err)
	}
	return s.open(ctx, name, "remote "+repoName+" "+remote.URI, uri, func(uri source.URI) (fetch.Copy, error) {
		secret, err := s.credentials(ctx, repo)
		if err != nil {
			return fetch.Copy{}, err
		}
		if uri.URL.Scheme != repoURI.URL.Scheme || uri.URL.Host != repoURI.URL.Host {
			secret = map[string][]byte{"ca.crt": secret["ca.crt"]}
		}
		return s.fetcher.Fetch(ctx, fetch.Request{URI: uri, SingleFile: remote.File, Secret: secret})
	})
}

// open fetches a source at most once per reconcile. id is unique in the KfDef, unlike the redacted name.
func (s *sources) open(ctx context.Context, name, id string, uri source.URI, fetchNow func(source.URI) (fetch.Copy, error)) (render.Source, error) {
	if known, found := s.opened[id]; found {
		return known.source, known.err
	}
	cacheKey := fmt.Sprintf("%.8x", sha256.Sum256([]byte(id)))
	current, usable := s.pinned(cacheKey)
	// refetch is set if spec.interval has passed or mlplane.io/refetch has changed, and alwaysFetch for the plan subresource.
	if !usable || s.refetch || s.alwaysFetch {
		if pinned := current.Commit; pinned != "" && !usable && !s.refetch && (uri.Kind == source.Git || uri.Kind == source.OCI) {
			// This replica has not cached the revision in use.
			uri.Ref = pinned
		}
		fetched, err := fetchNow(uri)
		if err != nil {
			err = fmt.Errorf("fetching %s: %w", name, err)
		}
		switch {
		case err == nil && usable && !s.refetch:
		case err == nil:
			if !s.alwaysFetch && fetched.Digest != current.Digest {
				klog.FromContext(ctx).Info("Fetched a source", "source", name, "revision", fetched.Revision())
			}
			current = fetched
		case usable && !s.alwaysFetch:
			s.stale = append(s.stale, err)
		default:
			if current.Digest != "" && !s.refetch {
				s.record(name, cacheKey, current)
			}
			s.opened[id] = opened{err: err}
			return render.Source{}, err
		}
	}
	s.record(name, cacheKey, current)
	s.opened[id] = opened{source: render.Source{Copy: current, Path: s.fetcher.Path(current), Subdir: uri.Subdir}}
	return s.opened[id].source, nil
}

// pinned returns the download that status.reposCache records for this generation of the KfDef.
// It reports true if that is still on disk, or if every render is cached in memory.
func (s *sources) pinned(cacheKey string) (fetch.Copy, bool) {
	for _, entry := range s.kfdef.Status.ReposCache {
		format, ours := strings.CutSuffix(entry.LocalPath, "/"+cacheKey)
		if !ours || entry.ObservedGeneration != s.kfdef.Generation {
			continue
		}
		cached := fetch.Copy{Format: fetch.Format(format), Digest: entry.Digest, Commit: strings.TrimPrefix(entry.Revision, entry.Digest)}
		return cached, s.fetcher.Has(cached) || s.cache.complete
	}
	return fetch.Copy{}, false
}

func (s *sources) record(name, cacheKey string, inUse fetch.Copy) {
	s.inUse = append(s.inUse, kfdefv1.RepoCache{
		Name: name, LocalPath: string(inUse.Format) + "/" + cacheKey, ObservedGeneration: s.kfdef.Generation, Digest: inUse.Digest, Revision: inUse.Revision(),
	})
}

// status returns the revisions in use, in a stable order.
func (s *sources) status() []kfdefv1.RepoCache {
	return slices.SortedFunc(slices.Values(s.inUse), func(a, b kfdefv1.RepoCache) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.LocalPath, b.LocalPath))
	})
}
