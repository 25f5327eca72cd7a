// Package treetest makes archives and git repositories for tests.
package treetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Files holds contents by path. A content of "-> TARGET" is a symbolic link.
type Files map[string]string

// With returns a copy with some files added or replaced.
func (f Files) With(changes Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, changes)
	return all
}

// Archive returns a tar.gz of the files, with prefix before each path.
func (f Files) Archive(prefix string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header := &tar.Header{Name: prefix + name, Mode: 0o644, Size: int64(len(f[name]))}
		if target, isLink := strings.CutPrefix(f[name], "-> "); isLink {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, target, 0
		}
		if err := archive.WriteHeader(header); err != nil {
			panic(err)
		}
		_, _ = archive.Write([]byte(f[name])[:header.Size]) // Writing to a buffer cannot fail.
	}
	archive.Close()
	zipped.Close()
	return packed.Bytes()
}

// Write puts the files below a directory.
func (f Files) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range f {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, file)
		} else if err == nil {
			err = os.WriteFile(file, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Git is a real repository, which its Handler serves at /o/r.git.
type Git struct {
	Dir  string
	root string
}

// NewGit makes an empty repository.
func NewGit(t testing.TB) *Git {
	t.Helper()
	root := t.TempDir()
	g := &Git{root: root, Dir: filepath.Join(root, "o", "r.git")}
	Files{".gitignore": ""}.Write(t, g.Dir)
	g.Run(t, "init", "-b", "main")
	return g
}

// Run returns what git prints.
func (g *Git) Run(t testing.TB, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-C", g.Dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

// Commit adds files, and returns the new commit.
func (g *Git) Commit(t testing.TB, files Files) string {
	t.Helper()
	files.Write(t, g.Dir)
	g.Run(t, "add", ".")
	g.Run(t, "commit", "-m", "change")
	return g.Run(t, "rev-parse", "HEAD")
}

// Handler is git's own HTTP server.
func (g *Git) Handler(t testing.TB) http.Handler {
	t.Helper()
	return &cgi.Handler{
		Path: filepath.Join(g.Run(t, "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + g.root, "GIT_HTTP_EXPORT_ALL=1"},
	}
}
