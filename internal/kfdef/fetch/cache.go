package fetch

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mlplane/mlplane/internal/kfdef/tree"
)

const maxDownloadBytes = 100 << 20

var (
	errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxDownloadBytes>>20)

	hashes = map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
)

// Cache stores complete, verified downloads by digest, and evicts the least recently used when it is full.
type Cache struct {
	complete, partial string
	size              int64
}

// NewCache uses a directory that no other process uses.
func NewCache(dir string, size int64) (*Cache, error) {
	c := &Cache{complete: filepath.Join(dir, "sha256"), partial: filepath.Join(dir, "partial"), size: size}
	if err := errors.Join(os.RemoveAll(c.partial), os.MkdirAll(c.partial, 0o700), os.MkdirAll(c.complete, 0o700)); err != nil {
		return nil, fmt.Errorf("preparing the cache of sources: %w", err)
	}
	return c, nil
}

// Path returns the file of a cached download.
func (c *Cache) Path(cached Copy) string {
	return filepath.Join(c.complete, filepath.Base(strings.TrimPrefix(cached.Digest, "sha256:")))
}

// Has reports whether a download is still cached, and marks it as recently used.
func (c *Cache) Has(cached Copy) bool {
	return cached.Digest != "" && os.Chtimes(c.Path(cached), time.Time{}, time.Now()) == nil
}

// store caches content, unless it is too large, is truncated, fails its checksum or is not in the expected format.
func (c *Cache) store(content io.Reader, format Format, checksum string) (Copy, error) {
	file, err := os.CreateTemp(c.partial, "")
	if err != nil {
		return Copy{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, digest), io.LimitReader(content, maxDownloadBytes+1))
	if err != nil {
		return Copy{}, fmt.Errorf("the download was interrupted after %d bytes: %w", size, err)
	}
	if size > maxDownloadBytes {
		return Copy{}, errTooLarge
	}
	if err := verify(io.NewSectionReader(file, 0, size), checksum); err != nil {
		return Copy{}, err
	}
	stored := Copy{Format: format, Digest: fmt.Sprintf("sha256:%x", digest.Sum(nil))}
	switch format {
	case Archive, Layer:
		stored.Commit, err = tree.Inspect(io.NewSectionReader(file, 0, size))
	case GitPack:
		err = verifyPack(file, size)
	}
	if err != nil {
		return Copy{}, err
	}
	if err := errors.Join(file.Sync(), c.evict(size)); err != nil {
		return Copy{}, err
	}
	return stored, os.Rename(file.Name(), c.Path(stored))
}

func verify(content io.Reader, checksum string) error {
	if checksum == "" {
		return nil
	}
	algorithm, _, _ := strings.Cut(checksum, ":")
	sum := hashes[algorithm]()
	if _, err := io.Copy(sum, content); err != nil {
		return err
	}
	if actual := fmt.Sprintf("%s:%x", algorithm, sum.Sum(nil)); actual != checksum {
		return fmt.Errorf("its checksum is %s, not %s", actual, checksum)
	}
	return nil
}

// verifyPack checks the trailing checksum of a git pack, since a truncated stream causes no read error.
func verifyPack(pack io.ReaderAt, size int64) error {
	trailer := make([]byte, sha1.Size)
	if _, err := pack.ReadAt(trailer, size-sha1.Size); err != nil ||
		verify(io.NewSectionReader(pack, 0, size-sha1.Size), fmt.Sprintf("sha1:%x", trailer)) != nil {
		return fmt.Errorf("the git pack is truncated after %d bytes", size)
	}
	return nil
}

func (c *Cache) evict(needed int64) error {
	if needed > c.size {
		return fmt.Errorf("its %d bytes are more than --kfdef-cache-size", needed)
	}
	entries, err := os.ReadDir(c.complete)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		// Another fetch may have dropped it meanwhile.
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if needed += file.Size(); needed > c.size {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.complete, file.Name())))
		}
	}
	return err
}
