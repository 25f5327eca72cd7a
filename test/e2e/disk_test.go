//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// This needs no node, but root, to mount a small file system.
func TestAFullDiskIsReportedAndWritesResume(t *testing.T) {
	disk := t.TempDir()
	harness.Check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=320m"))
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	server := harness.NewServer(t, harness.ServerOptions{Args: []string{"--controllers", "none", "--data-dir", disk}})
	server.DataDir = disk
	server.Start(t)
	create := func() error {
		return server.Client.Create(context.Background(), harness.KfDef.Example(t, "default", harness.RandomName()))
	}
	first := harness.KfDef.Example(t, "default", "first")
	harness.Check(t, server.Client.Create(context.Background(), first))

	ballast := filepath.Join(disk, "ballast")
	harness.Check(t, os.WriteFile(ballast, make([]byte, 150<<20), 0o600))
	harness.Eventually(t, func() error {
		if err := create(); !strings.Contains(fmt.Sprint(err), "free disk space") {
			return errors.Join(errors.New("writes are not rejected"), err)
		}
		return nil
	})
	harness.Contains(t, server.Kubectl(t, "", "get", "kfdefs"), "first")
	harness.Check(t, os.Remove(ballast))
	harness.Eventually(t, create)
}
