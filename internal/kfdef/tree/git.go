package tree

import (
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// Checkout returns the files of a commit in a git pack, without submodules.
// Deltas can expand without bound before they are counted, so it belongs in a process with a memory limit.
func Checkout(pack io.Reader, commitID string) (Tree, error) {
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, pack); err != nil {
		return nil, fmt.Errorf("reading the git pack: %w", err)
	}
	commit, err := object.GetCommit(objects, plumbing.NewHash(commitID))
	if err != nil {
		return nil, fmt.Errorf("reading commit %s: %w", commitID, err)
	}
	files, err := commit.Files()
	if err != nil {
		return nil, fmt.Errorf("listing commit %s: %w", commitID, err)
	}
	u := unpacker{tree: Tree{".": {Dir: true}}}
	return u.tree, files.ForEach(func(file *object.File) error {
		mode, err := file.Mode.ToOSFileMode()
		if err != nil {
			return err
		}
		content, err := file.Reader()
		if err != nil {
			return err
		}
		defer content.Close()
		return u.add(file.Name, mode, file.Size, content)
	})
}
