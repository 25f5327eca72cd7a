package apiserver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResetOfANonexistentDataDirCreatesNothing(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "mistyped", "data")
	if err := ResetDataDir(t.Context(), dir, DefaultEtcdPrefix); err == nil || !strings.Contains(err.Error(), dir+" does not exist") {
		t.Errorf("got %v", err)
	}
	if created, err := os.ReadDir(parent); err != nil || len(created) > 0 {
		t.Errorf("created %v: %v", created, err)
	}
}
