package memberdir

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// WriteFromSnapshot fills an empty directory for a member that was just added, from another member's database.
// A member must never be built by replaying the raft log from its start, because the initial revision is not in the log.
func (d Dir) WriteFromSnapshot(snapshot io.Reader, clusterID, memberID types.ID) error {
	db, err := d.writeDatabase(snapshot)
	if err != nil {
		return err
	}
	return d.writeLog(clusterID, memberID, db, nil)
}

// WriteNewCluster fills an empty directory with the data of source, as the only member of a cluster with a new ID.
// Entries that source has logged but not applied are kept, since they may have been acknowledged. An unreadable log is ignored.
func (d Dir) WriteNewCluster(source Dir, peerURL string) error {
	log, logErr := source.readLog()
	original, err := source.readDatabase(log)
	if err != nil {
		return err
	}
	var unapplied []*raftpb.Entry
	if logErr == nil && log.continues(original) == nil {
		unapplied = withoutMembershipChanges(log.entries[original.index-log.snapshotIndex:])
	}
	file, err := os.Open(original.path)
	if err != nil {
		return err
	}
	defer file.Close()
	db, err := d.writeDatabase(file)
	if err != nil {
		return err
	}
	self := &membership.Member{ID: types.ID(rand.Uint64()), RaftAttributes: membership.RaftAttributes{PeerURLs: []string{peerURL}}}
	edited := openBackend(db.path)
	members := schema.NewMembershipBackend(zap.NewNop(), edited)
	for _, member := range db.members {
		members.MustDeleteMemberFromBackend(member.ID)
	}
	members.MustSaveMemberToBackend(self)
	db.members = []*membership.Member{self}
	tx := edited.BatchTx()
	tx.LockOutsideApply()
	schema.MustUnsafeSaveConfStateToBackend(zap.NewNop(), tx, confState(db.members))
	tx.Unlock()
	if err := edited.Close(); err != nil {
		return err
	}
	return d.writeLog(types.ID(rand.Uint64()), self.ID, db, unapplied)
}

// withoutMembershipChanges replaces the entries that refer to members with empty ones, so that the indexes stay contiguous.
func withoutMembershipChanges(entries []*raftpb.Entry) []*raftpb.Entry {
	for i, entry := range entries {
		var request etcdserverpb.InternalRaftRequest
		if entry.GetType() != raftpb.EntryNormal || proto.Unmarshal(entry.Data, &request) != nil || request.ClusterMemberAttrSet != nil {
			entries[i] = &raftpb.Entry{Term: entry.Term, Index: entry.Index}
		}
	}
	return entries
}

// RaiseRevision makes the store continue from the given revision, and compacts all before it. It creates a missing database.
// Clients with an older resource version are then told to list again, instead of missing events.
func (d Dir) RaiseRevision(revision int64) error {
	path := datadir.ToBackendFileName(string(d))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	db := openBackend(path)
	tx := db.BatchTx()
	tx.LockOutsideApply()
	tx.UnsafeCreateBucket(schema.Meta)
	schema.UnsafeSetStorageVersion(tx, &version.V3_7)
	mvcc.UnsafeSetScheduledCompact(tx, revision)
	tx.Unlock()
	return db.Close()
}

// openBackend uses a small mapping. With etcd's default, the file would grow by 16 MiB, and an idle server take that much more memory.
func openBackend(path string) backend.Backend {
	return backend.NewDefaultBackend(zap.NewNop(), path, backend.WithMmapSize(1<<20))
}
