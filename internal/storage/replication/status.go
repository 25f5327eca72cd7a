package replication

import (
	"maps"
	"slices"
	"time"
)

const (
	// heartbeatInterval is how often a replica writes its status to the Record (the shared ConfigMap) if only its indexes change.
	heartbeatInterval = 10 * time.Second
	// statusLifetime is how long a status in the Record counts as current.
	statusLifetime = 30 * time.Second
)

// Status is what one replica knows about itself and its etcd cluster.
type Status struct {
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
	// ClusterID is empty if the replica has no usable data.
	ClusterID string `json:"clusterID,omitempty"`
	// MemberID is empty while the replica's member is not running.
	MemberID string `json:"memberID,omitempty"`
	// Index is the last raft entry that the replica has applied, or has logged if its member is not running.
	Index uint64 `json:"index,omitempty"`
	// Waiting is why the replica does not serve yet.
	Waiting string `json:"waiting,omitempty"`
	// Leader is the peer URL of the raft leader. It is empty without a quorum.
	Leader  string   `json:"leader,omitempty"`
	DiskLow bool     `json:"diskLow,omitempty"`
	Members []Member `json:"members,omitempty"`
}

// Member is one member of the etcd cluster, as a replica sees it.
type Member struct {
	URL       string `json:"url"`
	ID        string `json:"id"`
	Learner   bool   `json:"learner,omitempty"`
	Reachable bool   `json:"reachable"`
	DiskLow   bool   `json:"diskLow,omitempty"`
	// Lag is how many raft entries a reachable member is behind the most advanced one.
	Lag uint64 `json:"lag,omitempty"`
}

// Member returns the member with a peer URL.
func (s Status) Member(url string) (Member, bool) {
	i := slices.IndexFunc(s.Members, func(member Member) bool { return member.URL == url })
	if i < 0 {
		return Member{}, false
	}
	return s.Members[i], true
}

// HasQuorum reports whether the replica is a voting member that has a leader.
func (s Status) HasQuorum() bool {
	self, isMember := s.Member(s.URL)
	return s.Leader != "" && isMember && !self.Learner
}

// quorumLacksDisk reports whether it is the members with low disk space that keep the others from being a majority.
func (s Status) quorumLacksDisk() bool {
	var voters, healthy, low int
	for _, member := range s.Members {
		if member.Learner {
			continue
		}
		voters++
		if member.DiskLow {
			low++
		} else if member.Reachable {
			healthy++
		}
	}
	return low > 0 && healthy <= voters/2
}

// sameState compares all but the time and the indexes, which change with every write.
func (s Status) sameState(other Status) bool {
	return s.ClusterID == other.ClusterID && s.MemberID == other.MemberID && s.Waiting == other.Waiting && s.Leader == other.Leader &&
		slices.EqualFunc(s.Members, other.Members, func(a, b Member) bool {
			a.Lag = b.Lag
			return a == b
		})
}

// Current returns the statuses of the replicas that still report, ordered by URL.
func (r Record) Current(now time.Time) []Status {
	var current []Status
	for _, url := range slices.Sorted(maps.Keys(r.Replicas)) {
		if status := r.Replicas[url]; now.Sub(status.Time) < statusLifetime {
			current = append(current, status)
		}
	}
	return current
}

// Leader returns the status of the raft leader, if it still reports.
func (r Record) Leader(now time.Time) (leader Status, found bool) {
	for _, status := range r.Current(now) {
		// A leader that died stays in the Record until its status expires.
		if status.ClusterID == r.ClusterID && status.Leader == status.URL && status.Time.After(leader.Time) {
			leader, found = status, true
		}
	}
	return leader, found
}
