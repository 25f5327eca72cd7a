package mpijob

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/storage/savedlogs"
)

type fakeLogStore struct {
	entries     []savedlogs.Entry
	used, quota int64
}

func (f *fakeLogStore) Put(_ context.Context, key savedlogs.Key, value []byte) error {
	f.entries = append(f.entries, savedlogs.Entry{Key: key, Bytes: int64(len(value))})
	return nil
}

func (f *fakeLogStore) Delete(_ context.Context, key savedlogs.Key) error {
	f.entries = slices.DeleteFunc(f.entries, func(e savedlogs.Entry) bool { return e.Key == key })
	return nil
}

func (f *fakeLogStore) List(context.Context) ([]savedlogs.Entry, error) {
	return slices.Clone(f.entries), nil
}
func (f *fakeLogStore) Usage(context.Context) (used, quota int64, err error) {
	return f.used, f.quota, nil
}

func TestSavedLogsAreBoundedAndDeletedWhenTheStoreFills(t *testing.T) {
	s := start(t, "{}")
	ctx, store := klog.NewContext(t.Context(), logr.Discard()), &fakeLogStore{quota: 3 * minEntryBytes * quotaShare}
	retention, uids := &logRetention{store: store}, map[string]types.UID{"demo": s.job().UID, "gone": "gone"}
	save := func(job string, attempt, oldest int32) error {
		return retention.save(ctx, savedlogs.Key{Job: types.NamespacedName{Name: job}, UID: uids[job], Attempt: attempt}, []byte("log"), oldest)
	}
	expect := func(when string, err error, want string) {
		t.Helper()
		var stored []string
		for _, entry := range store.entries {
			stored = append(stored, fmt.Sprint(entry.Job.Name, entry.Attempt))
		}
		s.equal(when, fmt.Sprint(stored, err), want)
	}
	expect("first", save("demo", 1, 1), "[demo1] <nil>")
	expect("saved twice", save("demo", 1, 1), "[demo1] <nil>")
	expect("another job", save("gone", 1, 1), "[demo1 gone1] <nil>")
	expect("beyond the history", save("demo", 2, 2), "[gone1 demo2] <nil>")
	expect("at the total limit", save("gone", 2, 1), "[gone1 demo2 gone2] <nil>")
	expect("beyond the total limit", save("demo", 3, 2), "[demo2 gone2 demo3] <nil>")

	retention = &logRetention{store: store}
	expect("after a restart", retention.collectGarbage(ctx, view{s.fakeAPI, false}), "[demo2 demo3] <nil>")
	store.used = store.quota * 6 / 10
	expect("in a store that is filling up", save("demo", 4, 2), "[demo2 demo3] the store has too little free space")
	store.used = store.quota * 8 / 10
	expect("in a store that is nearly full", retention.collectGarbage(ctx, nil), "[] <nil>")
}
