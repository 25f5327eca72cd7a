package plugin

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/mlplane/mlplane/test/harness"
)

// watcher is a run of status --watch.
type watcher struct {
	t       *testing.T
	command *exec.Cmd
	mu      sync.Mutex
	printed bytes.Buffer
	ended   chan error
}

func (u user) newWatcher(args ...string) *watcher {
	command := u.access.PluginCommand(u, append([]string{"status", "--watch", "-n", u.namespace}, args...)...)
	u.Cleanup(func() {
		if command.Process != nil {
			_ = command.Process.Kill()
		}
	})
	return &watcher{t: u.T, command: command, ended: make(chan error, 1)}
}

func (u user) watch(args ...string) *watcher {
	w := u.newWatcher(args...)
	w.command.Stdout, w.command.Stderr = w, w
	harness.Check(u, w.command.Start())
	go func() { w.ended <- w.command.Wait() }()
	return w
}

func (u user) watchOnTerminal(args ...string) *watcher {
	w := u.newWatcher(args...)
	w.command.Env = append(w.command.Env, "TERM=xterm", "NO_COLOR=")
	terminal, err := pty.StartWithSize(w.command, &pty.Winsize{Rows: 40, Cols: 120})
	harness.Check(u, err)
	go func() {
		defer terminal.Close()
		_, _ = io.Copy(w, terminal) // Reading fails once the program has ended.
		w.ended <- w.command.Wait()
	}()
	return w
}

func (w *watcher) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.printed.Write(data)
}

func (w *watcher) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.printed.String()
}

func (w *watcher) await(parts ...string) {
	w.t.Helper()
	harness.Eventually(w.t, func() error { return checkContains(w.text(), parts...) })
}

func (w *watcher) awaitExit(code int, parts ...string) string {
	w.t.Helper()
	harness.Eventually(w.t, func() error {
		if len(w.ended) == 0 {
			return errors.New("still running:\n" + w.text())
		}
		return nil
	})
	if got := exitCode(w.t, <-w.ended); got != code {
		w.t.Errorf("exited with %d, want %d:\n%s", got, code, w.text())
	}
	harness.Check(w.t, checkContains(w.text(), parts...))
	return w.text()
}

func TestWatchRedrawsATerminal(t *testing.T) {
	u := administrator(t)
	u.kubectl(example(t, harness.MPIJob), "create", "-f", "-")
	w := u.watchOnTerminal("mpijob/allreduce")
	w.await("\x1b[?1049h", "0/3 workers ready", "\x1b[33mPending\x1b[0m")
	u.setPod("allreduce-worker-1", podReady)
	w.await("1/3 workers ready", "\x1b[32mReady\x1b[0m")
	u.kubectl("", "delete", "mpijob/allreduce")
	_, history, _ := strings.Cut(w.awaitExit(1), "\x1b[?1049l")
	harness.Contains(t, history, "/3 workers ready", "error: mpijob/allreduce was deleted")
}

func TestWatchSurvivesAServerRestart(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: []string{"--controllers=none"}})
	u := user{t, server.Access, "default"}
	u.kubectl(example(t, harness.MPIJob), "create", "-f", "-")
	w := u.watch("mpijob/allreduce")
	w.await("Pending: no controller has reported on it yet")
	server.Kill()
	server.Args = append(server.Args[:len(server.Args)-1], "--controllers=mpijob")
	server.Start(t)
	w.awaitExit(1, "mpijob/allreduce Broken", "will not become ready by itself: NoCluster: this server has no cluster")
}
