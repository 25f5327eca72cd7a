package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	subcommand = "render-kfdef"

	maxProcesses   = 4
	maxOutputBytes = 64 << 20
)

// Renderer starts the processes that render, so that a build that hangs, panics or runs out of memory affects nothing else.
type Renderer struct {
	binary  string
	memory  int64
	timeout time.Duration
	slots   *semaphore.Weighted
}

// NewRenderer takes a binary that registers Command as a subcommand. The limits apply to each process.
func NewRenderer(binary string, memory int64, timeout time.Duration) *Renderer {
	return &Renderer{binary: binary, memory: memory, timeout: timeout, slots: semaphore.NewWeighted(maxProcesses)}
}

// Render returns a result for each application. If one crashes the process, the rest are rendered in a new process.
func (r *Renderer) Render(ctx context.Context, request Request) ([]Result, error) {
	if err := r.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.slots.Release(1)
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	request.MemoryLimit, request.TimeLimit = r.memory, r.timeout
	// The limit is on all the processes together, so that it does not grow with the number of applications.
	output := &io.LimitedReader{N: maxOutputBytes}
	var results []Result
	for all := request.Applications; len(results) < len(all); {
		request.Applications = all[len(results):]
		finished, err := r.run(limited, request, output)
		results = append(results, finished...)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case len(results) == len(all):
		case limited.Err() != nil:
			results = append(results, Result{Error: fmt.Sprintf("rendering took longer than the limit of %s", r.timeout), TimedOut: true})
		case output.N == 0:
			results = append(results, Result{Error: fmt.Sprintf("the KfDef renders more than the limit of %d MiB", maxOutputBytes>>20)})
		case errors.Is(err, errOutOfMemory):
			results = append(results, Result{Error: fmt.Sprintf("rendering needs more than the limit of %d MiB of memory", r.memory>>20)})
		default:
			results = append(results, Result{Error: fmt.Sprintf("the rendering process failed: %v", err), Transient: true})
		}
	}
	return results, nil
}

var errOutOfMemory = errors.New("out of memory")

func (r *Renderer) run(ctx context.Context, request Request, output *io.LimitedReader) ([]Result, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var stderr firstBytes
	child := exec.CommandContext(ctx, r.binary, subcommand)
	child.Env, child.Stdin, child.Stderr = []string{}, bytes.NewReader(input), &stderr
	if output.R, err = child.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	var results []Result
	for decoder := json.NewDecoder(output); len(results) < len(request.Applications); {
		var result Result
		if decoder.Decode(&result) != nil {
			break
		}
		results = append(results, result)
	}
	stop()
	if err = child.Wait(); len(results) == len(request.Applications) {
		return results, nil
	}
	if text := string(stderr); strings.Contains(text, "out of memory") || strings.Contains(text, "cannot allocate memory") {
		return results, errOutOfMemory
	}
	firstLine, _, _ := strings.Cut(string(stderr), "\n")
	return results, fmt.Errorf("%w: %s", err, firstLine)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (f *firstBytes) Write(data []byte) (int, error) {
	const keep = 4096
	*f = append(*f, data[:min(len(data), keep-len(*f))]...)
	return len(data), nil
}
