package logrest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/mlplane/mlplane/internal/genericregistry/logs"
)

// stream is the body of a response.
type stream struct {
	*io.PipeReader
	cancel context.CancelFunc
	failed atomic.Bool
}

func startStream(ctx context.Context, cancel context.CancelFunc, log logs.Log) *stream {
	reader, writer := io.Pipe()
	s := &stream{PipeReader: reader, cancel: cancel}
	go func() {
		defer writer.Close()
		if err := log(writer); err != nil && ctx.Err() == nil {
			s.failed.Store(true)
			fmt.Fprintf(writer, "\nmlplane: the log broke off: %v\n", err)
		}
	}()
	return s
}

// Close aborts the response if the log failed. k8s.io/apiserver would end it normally, and clients would treat it as complete.
func (s *stream) Close() error {
	s.cancel()
	err := s.PipeReader.Close()
	if s.failed.Load() {
		panic(http.ErrAbortHandler)
	}
	return err
}
