package fetch

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

// local copies an archive, or packs a directory, from below an allowed directory.
func (f *Fetcher) local(uri source.URI) (Copy, error) {
	dir, rest, err := f.allowed.Path(uri.URL.Path)
	if err != nil {
		return Copy{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Copy{}, err
	}
	defer root.Close()
	info, err := root.Stat(rest)
	switch {
	case err != nil:
		return Copy{}, err
	case info.Mode().IsRegular():
		file, err := root.Open(rest)
		if err != nil {
			return Copy{}, err
		}
		defer file.Close()
		return f.store(file, Archive, uri.Checksum)
	case !info.IsDir() || uri.Checksum != "":
		return Copy{}, errors.New("it must be an archive, or a directory without a checksum")
	}
	files, err := fs.Sub(root.FS(), rest)
	if err != nil {
		return Copy{}, err
	}
	packed, sink := io.Pipe()
	defer packed.Close()
	go func() {
		archive := tar.NewWriter(sink)
		sink.CloseWithError(errors.Join(archive.AddFS(withoutHistory{files.(fs.ReadLinkFS)}), archive.Close()))
	}()
	return f.store(packed, Directory, "")
}

// withoutHistory hides the .git of a checkout, which is often larger than the limit.
type withoutHistory struct{ fs.ReadLinkFS }

func (w withoutHistory) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.ReadLinkFS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" }), err
}
