package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	"github.com/mlplane/mlplane/internal/kfdef/tree"
)

// Command is the hidden subcommand that a Renderer runs.
func Command() *cobra.Command {
	return &cobra.Command{
		Use: subcommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return serve(command.InOrStdin(), command.OutOrStdout())
		},
	}
}

// serve is the child process: it reads a Request, and writes a Result for each application as that is built.
// The builds run one after another, since kustomize keeps its schema and HTTP client in globals.
func serve(input io.Reader, output io.Writer) error {
	var request Request
	if err := json.NewDecoder(input).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	limit := uint64(request.MemoryLimit)
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return fmt.Errorf("limiting memory: %w", err)
	}
	// The parent ends this process sooner, unless it has been killed itself.
	time.AfterFunc(request.TimeLimit+time.Minute, func() { os.Exit(1) })
	debug.SetMemoryLimit(request.MemoryLimit / 2)
	// Kustomize's deprecation notices would hide the Go runtime's fatal errors, which do not go through os.Stderr.
	log.SetOutput(io.Discard)
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = nil
	trees := unpacked{}
	for _, application := range request.Applications {
		b := newBuild(&request, application, trees)
		http.DefaultTransport = b
		if err := json.NewEncoder(output).Encode(b.run()); err != nil {
			return err
		}
	}
	return nil
}

// errEvicted is returned when other downloads have evicted a source from the cache.
var errEvicted = errors.New("a source has left the cache; if this lasts, --kfdef-cache-size is too small")

// unpacked opens each source once, however many applications use it.
type unpacked map[Source]func() (tree.Tree, error)

func (u unpacked) open(source Source) (tree.Tree, error) {
	if u[source] == nil {
		files, err := unpack(source)
		u[source] = func() (tree.Tree, error) { return files, err }
	}
	return u[source]()
}

func unpack(source Source) (tree.Tree, error) {
	file, err := os.Open(source.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errEvicted
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var files tree.Tree
	if source.Format == fetch.GitPack {
		files, err = tree.Checkout(file, source.Commit)
	} else {
		files, err = tree.Unpack(io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		return nil, err
	}
	return files.Root(source.Format == fetch.Archive, source.Subdir)
}
