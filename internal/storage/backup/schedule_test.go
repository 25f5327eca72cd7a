package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/spf13/pflag"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeStore is a Source whose backups are incompressible. Its fields change only while no scheduler runs.
type fakeStore struct {
	t                         *testing.T
	dir                       directory
	id                        string
	objects                   int
	backupBytes, databaseSize int64
	failure                   error
}

func withStore(t *testing.T, test func(*testing.T, *fakeStore)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &fakeStore{t: t, dir: directory(t.TempDir()), id: "11111111", objects: 1, backupBytes: 1000})
	})
}

// run runs a new scheduler for a period, and returns the backups that are then kept.
func (s *fakeStore) run(period time.Duration, args ...string) []entry {
	var options Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	must(s.t, errors.Join(flags.Parse(append(args, "--backup-interval=1m")), options.Complete()))
	ctx, cancel := context.WithTimeout(s.t.Context(), period)
	defer cancel()
	scheduler, err := options.NewScheduler(ctx, string(s.dir), Source{
		StoreID:      func(context.Context) (string, error) { return s.id, nil },
		DatabaseSize: func() int64 { return s.databaseSize },
		Write: func(_ context.Context, out io.Writer) (int, error) {
			_, err := io.CopyN(out, rand.Reader, s.backupBytes)
			return s.objects, errors.Join(err, s.failure)
		},
	})
	must(s.t, err)
	scheduler.Run(ctx)
	entries, err := s.dir.list(ctx)
	must(s.t, err)
	return entries
}

func TestRestartsNeitherSkipNorAddBackups(t *testing.T) {
	withStore(t, func(t *testing.T, s *fakeStore) {
		var entries []entry
		for range 10 {
			entries = s.run(25 * time.Second)
		}
		if len(entries) != 5 || entries[4].taken.Sub(entries[0].taken) != 4*time.Minute {
			t.Errorf("after 250 s: %+v", entries)
		}
	})
}

func TestRetentionKeepsTheNewestAndOtherFiles(t *testing.T) {
	for flag, want := range map[string]int{"--backup-retention=3": 3, "--backup-max-size=2500": 2} {
		withStore(t, func(t *testing.T, s *fakeStore) {
			must(t, os.WriteFile(s.dir.path("mlplane-manual.json.gz"), nil, 0o600))
			entries := s.run(330*time.Second, flag)
			if len(entries) != want || time.Since(entries[want-1].taken) != 30*time.Second {
				t.Errorf("%s: %+v", flag, entries)
			}
			if files, _ := os.ReadDir(string(s.dir)); len(files) != want+1 {
				t.Errorf("%s: the directory holds %v", flag, files)
			}
		})
	}
}

func TestGoodBackupsAreNotDisplaced(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fakeStore)
		fails  bool
	}{
		"an unserved store":       {func(s *fakeStore) { s.id = "" }, false},
		"a new and empty store":   {func(s *fakeStore) { s.id, s.objects = "22222222", 0 }, false},
		"a list that fails":       {func(s *fakeStore) { s.failure = io.ErrUnexpectedEOF }, true},
		"a backup above the size": {func(s *fakeStore) { s.backupBytes = 6000 }, true},
	} {
		withStore(t, func(t *testing.T, s *fakeStore) {
			good, failed := s.run(time.Second), testutil.ToFloat64(failures.WithLabelValues("local"))
			test.change(s)
			if kept := s.run(5*time.Minute, "--backup-retention=1", "--backup-max-size=5000"); len(kept) != 1 || kept[0] != good[0] {
				t.Errorf("%s: %+v became %+v", name, good, kept)
			}
			if counted := testutil.ToFloat64(failures.WithLabelValues("local")) > failed; counted != test.fails {
				t.Errorf("%s: counted as a failure: %t", name, counted)
			}
		})
	}
}

func TestBackupsGiveWayToTheStore(t *testing.T) {
	withStore(t, func(t *testing.T, s *fakeStore) {
		if entries := s.run(150 * time.Second); len(entries) != 3 {
			t.Fatalf("got %+v", entries)
		}
		s.databaseSize = math.MaxInt64 / 2
		if entries := s.run(2 * time.Minute); len(entries) != 0 {
			t.Errorf("a disk that is too small for the store still holds %+v", entries)
		}
	})
}

func TestADirectoryWithSeveralStoresIsAmbiguous(t *testing.T) {
	withStore(t, func(t *testing.T, s *fakeStore) {
		entries := s.run(90 * time.Second)
		contents, location, err := Open(t.Context(), string(s.dir), S3Options{})
		must(t, err)
		must(t, contents.Close())
		if location != s.dir.path(entries[1].name) {
			t.Errorf("opened %s of %+v", location, entries)
		}
		s.id = "22222222"
		s.run(time.Second)
		if _, _, err := Open(t.Context(), string(s.dir), S3Options{}); err == nil || !strings.Contains(err.Error(), location) {
			t.Errorf("got %v", err)
		}
	})
}
