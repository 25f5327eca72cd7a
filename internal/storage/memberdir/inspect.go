package memberdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
)

// ErrCorrupt is wrapped by errors about files that etcd cannot start from, or would serve wrong data from.
var ErrCorrupt = errors.New("the store is corrupt")

// State describes a member directory that passed verification.
type State struct {
	ClusterID, MemberID types.ID
	// Members is the membership as of the last entry that the database has applied.
	Members []*membership.Member
	// LastIndex is the index of the last entry in the raft log.
	LastIndex uint64
	// Suspect is why the member found its own data inconsistent when it last ran, if it did. See MarkSuspect.
	Suspect string
}

// PeerURL returns the URL under which the cluster knows this member. It is empty if the member was removed.
func (s *State) PeerURL() string {
	for _, member := range s.Members {
		if member.ID == s.MemberID {
			return member.PeerURLs[0]
		}
	}
	return ""
}

// IsOnlyVoter reports whether the member can elect itself without any other.
func (s *State) IsOnlyVoter() bool {
	for _, member := range s.Members {
		if !member.IsLearner && member.ID != s.MemberID {
			return false
		}
	}
	return true
}

// Inspect verifies the database and the write-ahead log, each alone and against the other. It returns nil if there is no store.
// etcd does not check this itself: it hangs on a truncated log, and rebuilds an empty database with different revisions.
// Inspect first completes a replacement of the directory that a crash interrupted.
func (d Dir) Inspect() (*State, error) {
	if err := d.finishReplace(); err != nil {
		return nil, err
	}
	if d.IsEmpty() {
		return nil, nil
	}
	log, logErr := d.readLog()
	db, dbErr := d.readDatabase(log)
	if err := cmp.Or(dbErr, logErr); err != nil {
		return nil, err
	}
	if err := log.continues(db); err != nil {
		return nil, err
	}
	suspect, err := os.ReadFile(d.suspectMarker())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return &State{ClusterID: log.clusterID, MemberID: log.memberID, Members: db.members, LastIndex: log.lastIndex(), Suspect: string(suspect)}, nil
}

// readDatabase reads the database that etcd would open. That is a snapshot from the leader if the member stopped while installing one.
func (d Dir) readDatabase(log *raftLog) (*database, error) {
	db, err := readDatabase(datadir.ToBackendFileName(string(d)))
	if err != nil || log == nil || db.index >= log.snapshotIndex || !fileutil.Exist(datadir.ToSnapDir(string(d))) {
		return db, err
	}
	if received, err := snap.New(zap.NewNop(), datadir.ToSnapDir(string(d))).DBFilePath(log.snapshotIndex); err == nil {
		return readDatabase(received)
	}
	return db, nil
}

// verify runs read, and reports its error or panic as corruption of the file. bbolt and etcd panic on invalid contents.
func verify(path string, read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("%v", recovered)
		}
		switch {
		case errors.Is(err, os.ErrPermission), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE):
			err = fmt.Errorf("reading %s: %w", path, err)
		case err != nil:
			err = fmt.Errorf("%w: %s: %w", ErrCorrupt, path, err)
		}
	}()
	return read()
}
