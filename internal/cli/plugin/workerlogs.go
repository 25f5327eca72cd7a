package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strconv"
	"sync"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// maxFollowedWorkers is the number of logs that the server lets one user have open.
const maxFollowedWorkers = 64

// printAllWorkers prints the workers' logs one after another, or with --follow all at once. It continues past those that it cannot read.
func (c *logs) printAllWorkers(ctx context.Context, t target, query url.Values) error {
	object, err := t.get(ctx)
	if err != nil {
		return err
	}
	// An attempt is one run of the job's pods.
	attempt, _ := strconv.ParseInt(query.Get("attempt"), 10, 64) // It is 0 without the flag.
	workers := mpi.Job{MPIJob: object.(*v2beta1.MPIJob)}.WorkersWithLogs(attempt)
	switch {
	case len(workers) == 0:
		return fmt.Errorf("%s has no worker with a log to read", t)
	case c.follow && len(workers) > maxFollowedWorkers:
		return fmt.Errorf("cannot follow %d workers: the limit is %d", len(workers), maxFollowedWorkers)
	}
	errs := make([]error, len(workers))
	var output sync.Mutex
	var streams sync.WaitGroup
	for i, index := range workers {
		query := maps.Clone(query)
		query.Set("prefix", "true")
		query.Set("worker", strconv.Itoa(index))
		streams.Go(func() {
			if err := c.printLines(ctx, t, query, &output); err != nil {
				errs[i] = fmt.Errorf("worker %d: %w", index, err)
			}
		})
		if !c.follow {
			streams.Wait()
		}
	}
	streams.Wait()
	return errors.Join(errs...)
}

// printLines writes whole lines with the output mutex locked, so that concurrent logs do not mix within a line.
func (c *logs) printLines(ctx context.Context, t target, query url.Values, output *sync.Mutex) error {
	stream, err := c.open(ctx, t, query)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if err != nil && line != "" {
			line += "\n"
		}
		output.Lock()
		_, writeErr := io.WriteString(c.Out, line)
		output.Unlock()
		if errors.Is(err, io.EOF) {
			return writeErr
		} else if err := errors.Join(err, writeErr); err != nil {
			return err
		}
	}
}
