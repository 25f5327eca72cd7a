// Package tree unpacks archives and git packs into memory, within fixed limits. Nothing in it touches the disk.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

const maxLinkHops = 40

// Entry is a regular file, a directory or a symbolic link.
type Entry struct {
	Data []byte
	Dir  bool
	// Link is the target of a symbolic link.
	Link string
}

// Tree holds entries by their clean relative paths. The root is ".".
type Tree map[string]Entry

var errEscape = errors.New("leaves the root of the repo")

func (t Tree) add(name string, entry Entry) error {
	for t[name] = entry; name != "."; {
		name = path.Dir(name)
		if t[name].Dir {
			break
		}
		t[name] = Entry{Dir: true}
	}
	if len(t) > maxEntries {
		return errTooManyEntries
	}
	return nil
}

// Resolve follows the links in a path, and returns the path of the entry that it leads to.
func (t Tree) Resolve(name string) (string, error) {
	here, ahead := ".", strings.Split(name, "/")
	for hops := 0; len(ahead) > 0; {
		next := path.Join(here, ahead[0])
		ahead = ahead[1:]
		entry, found := t[next]
		switch {
		case next == ".." || path.IsAbs(entry.Link):
			return "", errEscape
		case !found:
			return "", fs.ErrNotExist
		case entry.Link == "":
			here = next
		case hops == maxLinkHops:
			return "", errors.New("too many levels of links")
		default:
			hops++
			ahead = append(strings.Split(entry.Link, "/"), ahead...)
		}
	}
	return here, nil
}

// Children returns the sorted names in a directory.
func (t Tree) Children(dir string) []string {
	var names []string
	for name := range t {
		if name != "." && path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

// Sub returns the tree below a directory.
func (t Tree) Sub(dir string) (Tree, error) {
	resolved, err := t.Resolve(dir)
	if err != nil || !t[resolved].Dir {
		names := t.Children(".")
		return nil, fmt.Errorf("there is no folder %q; the first names in the root are %q", dir, names[:min(len(names), 20)])
	}
	if resolved == "." {
		return t, nil
	}
	sub := Tree{".": {Dir: true}}
	for name, entry := range t {
		if rest, found := strings.CutPrefix(name, resolved+"/"); found {
			sub[rest] = entry
		}
	}
	return sub, nil
}

// Root returns the subtree at subdir, and fails if a symbolic link points outside it.
// If unwrap is set, a single top folder is stripped; subdir may name it too, as it may in URLs for HashiCorp's go-getter.
func (t Tree) Root(unwrap bool, subdir string) (Tree, error) {
	if top := t.Children("."); unwrap && len(top) == 1 && t[top[0]].Dir {
		first, rest, _ := strings.Cut(subdir, "/")
		if namesTop, _ := path.Match(first, top[0]); namesTop && !t[path.Join(top[0], subdir)].Dir {
			subdir = rest
		}
		subdir = path.Join(top[0], subdir)
	}
	root, err := t.Sub(subdir)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(root)) {
		if root[name].Link == "" {
			continue
		}
		if _, err := root.Resolve(name); errors.Is(err, errEscape) {
			return nil, fmt.Errorf("the link %q %w", name, err)
		}
	}
	return root, nil
}
