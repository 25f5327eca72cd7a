// Package memberdir verifies and rewrites the files of an etcd member that is not running.
package memberdir

import (
	"errors"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// Dir is the path of an etcd member's data directory.
type Dir string

// Old is where Replace keeps the previous contents.
func (d Dir) Old() string { return string(d) + ".old" }

// staged holds complete new contents while Replace moves them into place.
func (d Dir) staged() string { return string(d) + ".next" }

// Replace has fill write new contents into an empty directory, and then swaps them in.
// After a crash at any point, Inspect finds either the old or the new contents.
func (d Dir) Replace(fill func(tmp Dir) error) error {
	tmp := string(d) + ".new"
	if err := os.RemoveAll(tmp); err != nil {
		return err
	}
	if err := fill(Dir(tmp)); err != nil {
		return errors.Join(err, os.RemoveAll(tmp))
	}
	if err := renameAndSync(tmp, d.staged()); err != nil {
		return err
	}
	return d.finishReplace()
}

func (d Dir) finishReplace() error {
	if !fileutil.Exist(d.staged()) {
		return nil
	}
	if d.IsEmpty() {
		if err := os.RemoveAll(string(d)); err != nil {
			return err
		}
	} else {
		if err := os.RemoveAll(d.Old()); err != nil {
			return err
		}
		if err := renameAndSync(string(d), d.Old()); err != nil {
			return err
		}
	}
	return renameAndSync(d.staged(), string(d))
}

// IsEmpty reports whether the directory is missing or has no files.
func (d Dir) IsEmpty() bool {
	entries, err := os.ReadDir(string(d))
	return errors.Is(err, os.ErrNotExist) || err == nil && len(entries) == 0
}

func renameAndSync(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d Dir) suspectMarker() string { return filepath.Join(string(d), "suspect") }

// MarkSuspect records that the running member found its own data to be inconsistent.
func (d Dir) MarkSuspect(reason string) error {
	return os.WriteFile(d.suspectMarker(), []byte(reason), 0o600)
}

// ClearSuspect undoes MarkSuspect.
func (d Dir) ClearSuspect() error { return os.RemoveAll(d.suspectMarker()) }
