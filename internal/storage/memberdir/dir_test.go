package memberdir_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write opens the store, puts the keys from first up to last, and returns how many keys it then has, and its revision.
func write(t *testing.T, dir memberdir.Dir, first, last int) (keys, revision int64) {
	t.Helper()
	member, err := etcd.StartEmbedded(t.Context(), string(dir), 1<<30)
	must(t, err)
	defer member.Close()
	for i := first; i < last; i++ {
		_, err := member.Server().Put(t.Context(), &etcdserverpb.PutRequest{Key: fmt.Append(nil, "key", i), Value: bytes.Repeat([]byte("v"), 1000)})
		must(t, err)
	}
	all, err := member.Server().Range(t.Context(), &etcdserverpb.RangeRequest{Key: []byte("key"), RangeEnd: []byte("kez"), CountOnly: true})
	must(t, err)
	return all.Count, all.Header.Revision
}

func newStore(t *testing.T) memberdir.Dir {
	dir := memberdir.Dir(filepath.Join(t.TempDir(), "etcd"))
	write(t, dir, 0, 50)
	return dir
}

func databaseOf(dir memberdir.Dir) string { return datadir.ToBackendFileName(string(dir)) }

func logOf(dir memberdir.Dir) string {
	return filepath.Join(datadir.ToWALDir(string(dir)), "0000000000000000-0000000000000000.wal")
}

func overwrite(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

func TestCorruptFilesAreNamed(t *testing.T) {
	original := newStore(t)
	// etcd preallocates 64 MB of zeros, which each copy would write.
	must(t, os.Truncate(logOf(original), 1<<20))
	noise := make([]byte, 40<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	type damage func(path string) error
	truncate := func(size int64) damage { return func(path string) error { return os.Truncate(path, size) } }
	fill := func(offset int64, data []byte) damage {
		return func(path string) error { return overwrite(path, offset, data) }
	}
	for _, file := range []struct {
		path    func(memberdir.Dir) string
		named   string
		damages map[string]damage
	}{
		{databaseOf, "snap/db", map[string]damage{
			"missing": os.Remove, "empty": truncate(0), "one page": truncate(4096), "half": truncate(40 << 10),
			"zeroed header": fill(0, make([]byte, 8192)), "zeroed pages": fill(8192, make([]byte, 80<<10)), "random pages": fill(8192, noise),
		}},
		{logOf, "member/wal", map[string]damage{
			"missing": os.Remove, "no directory": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
			"empty": truncate(0), "header only": truncate(60), "half": truncate(30 << 10),
			"zeroed start": fill(0, make([]byte, 4096)), "zeroed middle": fill(8192, make([]byte, 4096)), "random middle": fill(8192, noise[:100]),
		}},
	} {
		for name, damage := range file.damages {
			dir := memberdir.Dir(t.TempDir())
			must(t, os.CopyFS(string(dir), os.DirFS(string(original))))
			if _, err := dir.Inspect(); err != nil {
				t.Fatalf("an intact copy: %v", err)
			}
			must(t, damage(file.path(dir)))
			if _, err := dir.Inspect(); !errors.Is(err, memberdir.ErrCorrupt) || !strings.Contains(err.Error(), file.named) {
				t.Errorf("%s, %s: got %v", file.named, name, err)
			}
		}
	}
}

// After a crash the database lacks the last writes, which only the log has.
func TestNewClusterKeepsEntriesThatOnlyTheLogHas(t *testing.T) {
	dir := newStore(t)
	older, err := os.ReadFile(databaseOf(dir))
	must(t, err)
	_, revision := write(t, dir, 50, 60)
	must(t, os.WriteFile(databaseOf(dir), older, 0o600))
	before, err := dir.Inspect()
	must(t, err)

	must(t, etcd.ConvertToCluster(dir, "https://example.test:2380"))
	after, err := dir.Inspect()
	must(t, err)
	if after.ClusterID == before.ClusterID || after.PeerURL() != "https://example.test:2380" || !after.IsOnlyVoter() {
		t.Errorf("the new cluster is %+v", after)
	}
	if keys, now := write(t, dir, 0, 0); keys != 60 || now != revision {
		t.Errorf("got %d keys at revision %d, want 60 at %d", keys, now, revision)
	}
}

func TestReplaceLeavesTheOldOrTheNewContents(t *testing.T) {
	dir := newStore(t)
	failure := errors.New("disk full")
	if err := dir.Replace(func(tmp memberdir.Dir) error { return errors.Join(os.Mkdir(string(tmp), 0o700), failure) }); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	if keys, _ := write(t, dir, 0, 0); keys != 50 {
		t.Errorf("after a failure the store has %d keys", keys)
	}
	// A crash between the two renames leaves no directory under the usual name.
	must(t, os.Rename(string(dir), string(dir)+".next"))
	if keys, _ := write(t, dir, 0, 0); keys != 50 {
		t.Errorf("after a crash the store has %d keys", keys)
	}
}
