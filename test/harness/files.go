package harness

import (
	"os"
	"path/filepath"
	"runtime"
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
