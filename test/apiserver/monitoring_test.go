package apiserver_test

import (
	"regexp"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

func TestTheExampleAlertsUseMetricsThatExist(t *testing.T) {
	served := hosted().Kubectl(t, "", "get", "--raw", "/metrics")
	used := regexp.MustCompile(`mlplane_\w+`).FindAllString(harness.Read(t, harness.Path("artifacts", "alerts.yaml")), -1)
	if len(used) == 0 {
		t.Fatal("the alerts use no metric of ours")
	}
	for _, name := range used {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(served) {
			t.Errorf("%s is not served", name)
		}
	}
	harness.Contains(t, hosted().Kubectl(t, "", "get", "--raw", "/metrics/controllers"), "# TYPE")
}

func TestKubectlCanReadTheVersion(t *testing.T) {
	harness.Contains(t, standalone().Kubectl(t, "", "version"), "+mlplane")
}
