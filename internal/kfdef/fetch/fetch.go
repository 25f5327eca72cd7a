// Package fetch downloads KfDef sources into a cache, only from the addresses and directories that are allowed.
package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"k8s.io/utils/lru"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

const (
	timeout         = 5 * time.Minute
	maxLatestCopies = 1024
)

// Format says how a cached copy is read.
type Format string

// The formats of cached copies.
const (
	Archive Format = "archive"
	// Directory is a tar of a local directory, which has no top folder to strip.
	Directory Format = "directory"
	GitPack   Format = "git"
	// Layer is an archive from an OCI artifact. Its top folder is not stripped.
	Layer Format = "oci"
	// File is a single manifest that a kustomization names by its URL.
	File Format = "file"
)

// Request names a source, and the credentials for it.
type Request struct {
	URI source.URI
	// SingleFile takes an HTTP body as it is, and not as an archive.
	SingleFile bool
	// Secret is the data of the repo's secretRef.
	Secret map[string][]byte
}

// Copy is the cached copy of one version of a source.
type Copy struct {
	Format Format
	// Digest is "sha256:HEX" of the cached bytes.
	Digest string
	// Commit is the git commit or the OCI manifest digest, if the source has one.
	Commit string

	etag, lastModified string
}

// Fetcher downloads sources. The server has no other way to read them.
type Fetcher struct {
	*Cache
	allowed allow.List
	proxy   func(*http.Request) (*url.URL, error)
	// latest holds the last Copy of each request, credentials included, to make the next one conditional.
	latest *lru.Cache
}

// New returns a fetcher that uses the proxy of the process's environment.
func New(allowed allow.List, cache *Cache) *Fetcher {
	return &Fetcher{Cache: cache, allowed: allowed, proxy: http.ProxyFromEnvironment, latest: lru.New(maxLatestCopies)}
}

// Fetch returns the source as it is now. It always asks the source, so nobody gets a copy that they could not fetch.
func (f *Fetcher) Fetch(ctx context.Context, request Request) (Copy, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	identity, err := json.Marshal([]any{request.URI.URL.String(), request})
	if err != nil {
		return Copy{}, err
	}
	key := sha256.Sum256(identity)
	var previous, current Copy
	if known, found := f.latest.Get(key); found && f.Has(known.(Copy)) {
		previous = known.(Copy)
	}
	switch request.URI.Kind {
	case source.Local:
		current, err = f.local(request.URI)
	case source.Git:
		current, err = f.git(ctx, request, previous)
	case source.HTTP:
		current, err = f.http(ctx, request, previous)
	case source.S3:
		current, err = f.s3(ctx, request, previous)
	case source.OCI:
		current, err = f.oci(ctx, request, previous)
	}
	if err == nil {
		f.latest.Add(key, current)
	}
	return current, err
}

// Revision returns the commit, or else the digest.
func (c Copy) Revision() string { return cmp.Or(c.Commit, c.Digest) }
