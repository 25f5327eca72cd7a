// Package manual tests the documentation: it runs the examples and the commands of docs/rest.md, and follows the links.
package manual

import (
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var examples = harness.Path("artifacts", "examples")

// host is a cluster whose mlplane runs every controller, with the SageMaker emulator and a minimal PodGroup CRD.
var host = harness.PerPackage(func(t harness.T) *harness.Cluster {
	aws := httptest.NewServer(emulator.New(clock.RealClock{}, 100*time.Millisecond))
	t.Cleanup(aws.Close)
	cluster := harness.StartCluster(t)
	cluster.InstallCRD(t, harness.NewCRD("scheduling.volcano.sh", "PodGroup", "v1beta1"))
	harness.StartServer(t, harness.ServerOptions{Host: cluster, Env: []string{"AWS_ENDPOINT_URL=" + aws.URL}, Args: []string{
		"--image=mlplane:test", "--gang-scheduling=volcano", "--source-allow=127.0.0.1",
		"--sagemaker-poll-interval=500ms", "--sagemaker-qps=50", "--sagemaker-role-map=" + filepath.Join(examples, "server", "role-map.yaml"),
	}})
	return cluster
})

// filesIn returns the text of each file below a directory, by its relative path.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	harness.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = harness.Read(t, filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

// blocks returns the fenced code blocks whose language matches a regular expression.
func blocks(page, language string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?s)```(?:"+language+")\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}
