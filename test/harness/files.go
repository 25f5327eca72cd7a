package harness

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Path returns the absolute path of a file in the repository.
func Path(elements ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", filepath.Join(elements...))
}

// Read returns the text of a file.
func Read(t T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Check(t, err)
	return string(data)
}

// Write puts text into a new temporary file, and returns its path.
func Write(t T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Shared returns a path in the optional directory `shared` beside the repository, which holds other
// people's schemas and manifests. Those are not ours to distribute, so without it the test is skipped.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	if !HasShared() {
		t.Skip("there is no directory of outside schemas and manifests")
	}
	return Path("..", "shared", filepath.Join(elements...))
}

// HasShared reports whether Shared would skip no test.
func HasShared() bool {
	_, err := os.Stat(Path("..", "shared"))
	return err == nil
}

var tools sync.Map

// Tool returns the path of a program that hack/install-tool knows, installing it if need be.
func Tool(t T, name string) string {
	t.Helper()
	if path, ok := tools.Load(name); ok {
		return path.(string)
	}
	dir, err := output(exec.Command(Path("hack", "install-tool"), name))
	Check(t, err)
	path := filepath.Join(strings.TrimSpace(dir), name)
	tools.Store(name, path)
	return path
}

// built returns the program that an environment variable names, or else builds it.
func built(variable, program string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	_, err := output(exec.Command("make", "-C", Path(), "build", "PROGRAMS="+program))
	return Path("bin", program), err
}

var binary = sync.OnceValues(func() (string, error) { return built("MLPLANE_BINARY", "mlplane") })

// Binary returns the path of mlplane: $MLPLANE_BINARY, or a fresh build.
func Binary(t T) string {
	t.Helper()
	path, err := binary()
	Check(t, err)
	return path
}

// output returns what a command prints, and puts its complaints into the error.
func output(command *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, &complaints)
	}
	return string(printed), err
}

var portsTaken sync.Map

// FreePort returns a loopback port below the range that outgoing connections use, so that it is still free after a restart.
func FreePort(t T) int {
	t.Helper()
	var port int
	Eventually(t, func() error {
		port = 20000 + rand.IntN(12000)
		if _, taken := portsTaken.LoadOrStore(port, true); taken {
			return fmt.Errorf("port %d is taken", port)
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return port
}
