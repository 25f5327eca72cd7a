package replication

import (
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

const a, b, c = "https://a:1", "https://b:1", "https://c:1"

// stored is the directory of the member 1 of the cluster c1. The first URL is its own.
func stored(urls ...string) *memberdir.State {
	state := &memberdir.State{ClusterID: 0xc1, MemberID: 1, LastIndex: 10}
	for i, url := range urls {
		state.Members = append(state.Members, &membership.Member{ID: types.ID(i + 1), RaftAttributes: membership.RaftAttributes{PeerURLs: []string{url}}})
	}
	return state
}

// leading is the status of the replica b as the leader of a cluster, in which a has the given member ID.
func leading(cluster, idOfA string) []Status {
	return []Status{{URL: b, ClusterID: cluster, Leader: b, Members: []Member{{URL: a, ID: idOfA}, {URL: b, ID: "2"}, {URL: c, ID: "3"}}}}
}

func TestDecide(t *testing.T) {
	// A Record is the ConfigMap through which the replicas agree on one etcd cluster.
	recorded, unreplicated := Record{ClusterID: "c1"}, stored("http://localhost:2380")
	// A suspect member found its own data inconsistent when it last ran.
	suspect := stored(a, b, c)
	suspect.Suspect = "log lost"
	for name, test := range map[string]struct {
		self string
		observation
		want action
	}{
		"the first replica bootstraps":                       {a, observation{}, actionBootstrap},
		"no other does":                                      {b, observation{}, actionWait},
		"nor the first once a cluster is recorded":           {a, observation{record: recorded}, actionWait},
		"nor if another replica has data":                    {a, observation{others: []Status{{URL: b, ClusterID: "c2"}}}, actionWait},
		"an empty replica joins":                             {a, observation{record: recorded, others: leading("c1", "1")}, actionJoin},
		"also without a record":                              {a, observation{others: leading("c1", "1")}, actionJoin},
		"but not a cluster other than the recorded":          {a, observation{record: recorded, others: leading("c2", "1")}, actionWait},
		"the first brings a single-member store":             {a, observation{local: unreplicated}, actionBootstrap},
		"no other brings one":                                {b, observation{local: unreplicated}, actionWait},
		"a foreign store is kept":                            {a, observation{local: unreplicated, record: Record{ClusterID: "c2"}, others: leading("c2", "1")}, actionWait},
		"a member starts without its peers":                  {a, observation{local: stored(a, b, c), record: recorded}, actionStart},
		"and without a record":                               {a, observation{local: stored(a, b, c)}, actionStart},
		"and beside a leader":                                {a, observation{local: stored(a, b, c), record: recorded, others: leading("c1", "1")}, actionStart},
		"a member that was replaced joins":                   {a, observation{local: stored(a, b, c), record: recorded, others: leading("c1", "9")}, actionJoin},
		"another member's volume is an error":                {a, observation{local: stored(c, a, b), record: recorded}, actionFail},
		"a copy from before the growth never starts":         {a, observation{local: stored(a), record: Record{ClusterID: "c1", Index: 11}}, actionWait},
		"the last member after a shrink starts":              {a, observation{local: stored(a), record: Record{ClusterID: "c1", Index: 10}}, actionStart},
		"a corrupt member joins":                             {a, observation{corruption: memberdir.ErrCorrupt, record: recorded, others: leading("c1", "1")}, actionJoin},
		"or waits":                                           {a, observation{corruption: memberdir.ErrCorrupt, record: recorded}, actionWait},
		"a corrupt store is never replaced by bootstrapping": {a, observation{corruption: memberdir.ErrCorrupt}, actionFail},
		"a suspect member joins":                             {a, observation{local: suspect, record: recorded, others: leading("c1", "1")}, actionJoin},
		"unless the quorum needs it":                         {a, observation{local: suspect, record: recorded}, actionStart},
		"a removed replica stays out":                        {a, observation{record: Record{ClusterID: "c1", Removed: []string{a}}, others: leading("c1", "1")}, actionWait},
		"a reset is carried out":                             {a, observation{local: stored(a, b, c), record: Record{ClusterID: "c1", ResetFrom: a}}, actionReset},
		"not beside a quorum":                                {a, observation{local: stored(a, b, c), record: Record{ClusterID: "c1", ResetFrom: a}, others: leading("c1", "1")}, actionStart},
		"not without data":                                   {a, observation{record: Record{ClusterID: "c1", ResetFrom: a}}, actionWait},
		"the old cluster never starts after a reset":         {a, observation{local: stored(a, b, c), record: Record{ClusterID: "c2", PreviousClusterIDs: []string{"c1"}}}, actionWait},
		"its members join the new one": {
			a, observation{local: stored(a, b, c), record: Record{ClusterID: "c2", PreviousClusterIDs: []string{"c1"}}, others: leading("c2", "1")}, actionJoin,
		},
	} {
		test.Options = Options{Peers: []string{a, b, c}, PeerURL: test.self}
		if got, reason := test.decide(); got != test.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, reason, test.want)
		}
	}
}
