package tuningjob

import (
	"context"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// trialsREST serves the subresource "trials": a tuning job's training jobs, best first.
type trialsREST struct {
	jobs   genericregistry.Objects[job]
	boards *tuning.Leaderboards
}

var (
	_ rest.GetterWithOptions = &trialsREST{}
	_ rest.TableConvertor    = &trialsREST{}
)

func (*trialsREST) New() runtime.Object { return &v1.Leaderboard{} }
func (*trialsREST) Destroy()            {}

func (*trialsREST) NewGetOptions() (runtime.Object, bool, string) {
	return &v1.LeaderboardOptions{}, false, ""
}

func (r *trialsREST) Get(ctx context.Context, name string, options runtime.Object) (runtime.Object, error) {
	j, err := r.jobs.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	board, err := r.boards.Page(ctx, j, options.(*v1.LeaderboardOptions))
	return board, sagemaker.APIError(err)
}

func (*trialsREST) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	board := object.(*v1.Leaderboard)
	table := &metav1.Table{ListMeta: board.ListMeta}
	for _, name := range []string{"Rank", "Trial", "Status", "Objective", "Duration", "Parameters", "Billable"} {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: "Artifact", Type: "string", Priority: 1})
	for _, trial := range board.Trials {
		var rank, took, billable string
		if trial.Rank > 0 {
			rank = strconv.Itoa(int(trial.Rank))
		}
		if trial.DurationSeconds != nil {
			took = duration.HumanDuration(time.Duration(*trial.DurationSeconds) * time.Second)
		}
		if trial.BillableSeconds != nil {
			billable = strconv.FormatInt(*trial.BillableSeconds, 10) + "s"
		}
		var parameters []string
		for _, parameter := range trial.TunedHyperParameters {
			parameters = append(parameters, parameter.Name+"="+ptr.Deref(parameter.Value, ""))
		}
		table.Rows = append(table.Rows, metav1.TableRow{
			Cells:  []any{rank, trial.TrainingJobName, trial.TrainingJobStatus, objective(trial.TrainingJobSummary), took, strings.Join(parameters, ","), billable, trial.ModelArtifact},
			Object: runtime.RawExtension{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: trial.TrainingJobName}}},
		})
	}
	return table, nil
}
