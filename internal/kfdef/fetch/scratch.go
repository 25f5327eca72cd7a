package fetch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Scratch returns a fetcher with a temporary cache, seeded with f's downloads for the given digests. Discard it after use.
func (f *Fetcher) Scratch(digests []string) (*Fetcher, error) {
	// partial is the directory of unfinished downloads. The next start empties it, which removes what a crash leaves there.
	dir, err := os.MkdirTemp(f.partial, "scratch")
	if err != nil {
		return nil, fmt.Errorf("preparing a cache of sources: %w", err)
	}
	cache, err := NewCache(dir, f.size)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	scratch := New(f.allowed, cache)
	for _, digest := range digests {
		kept := Copy{Digest: digest}
		if err := os.Link(f.Path(kept), scratch.Path(kept)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return nil, errors.Join(fmt.Errorf("sharing a cached source: %w", err), scratch.Discard())
		}
	}
	return scratch, nil
}

// Discard removes the cache's directory.
func (c *Cache) Discard() error { return os.RemoveAll(filepath.Dir(c.complete)) }
