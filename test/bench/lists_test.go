package bench

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// listRounds is small because one list of the CRD takes seconds.
const listRounds = 3

func (r fixture) compareLists(b *testing.B) {
	backends := r.backends(b, r.cluster.Access, r.cluster.Namespace(b))
	theirs, ours := heapPerJob(b, r.cluster.Access, backends[crd]), heapPerJob(b, r.server.Access, backends[throughHost])
	table(b, "Heap per stored object in one API server, in KiB (ours includes etcd's index)", "CRD\tmlplane\tRatio")("%.1f\t%.1f\t%.1f×", theirs, ours, theirs/ours)

	row := table(b, fmt.Sprintf("CPU-ms per list of %d, all processes", *objects), comparisonHeadings)
	for _, list := range []struct {
		name, ours, theirs string
		uncompressed       bool
	}{
		{"JSON", asJSON, asJSON, false},
		{"JSON, uncompressed", asJSON, asJSON, true},
		{"Table", asTable, asTable, false},
		{"Protobuf (the CRD: JSON)", asProtobuf, asJSON, false},
	} {
		var cost costs
		for round := range listRounds {
			for backend, jobs := range rotate(backends, round) {
				jobs.uncompressed = list.uncompressed
				mediaType := []string{crd: list.theirs, throughHost: list.ours, direct: list.ours}[backend]
				cost[backend] += r.cost(b, func() { harness.Check(b, jobs.send(http.MethodGet, "", mediaType, nil)) })
			}
		}
		cost.print(row, list.name, listRounds)
	}
}
