package kfdef

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/kfdef/render"
	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// TestMain lets the test binary be its own child process.
func TestMain(m *testing.M) {
	if child := render.Command(); len(os.Args) == 2 && os.Args[1] == child.Use {
		if err := child.RunE(child, nil); err != nil {
			panic(err)
		}
		return
	}
	harness.Main(m)
}

// fixture is one KfDef, whose repo is in a local directory.
type fixture struct {
	*Renderer
	t        testing.TB
	kfdef    kfdefv1.KfDef
	cache    Cache
	rendered []string
}

func newFixture(t testing.TB, dir, manifest string) *fixture {
	var options Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	harness.Check(t, flags.Set("source-allow", dir))
	harness.Check(t, options.Complete())
	renderer, err := options.Renderer(t.TempDir(), nil)
	harness.Check(t, err)
	p, inChild := &fixture{Renderer: renderer, t: t}, renderer.render
	p.render = func(ctx context.Context, request render.Request) ([]render.Result, error) {
		for _, application := range request.Applications {
			p.rendered = append(p.rendered, application.Name)
		}
		return inChild(ctx, request)
	}
	harness.Check(t, yaml.Unmarshal([]byte(manifest), &p.kfdef))
	return p
}

func (p *fixture) reconcile() *Revision {
	p.rendered = nil
	revision, err := p.Render(p.t.Context(), &p.kfdef, nil, &p.cache)
	harness.Check(p.t, err)
	revision.Report(&p.kfdef, nil, nil, time.Now())
	return revision
}

func (p *fixture) expectRenders(when, want string) {
	p.t.Helper()
	if p.reconcile(); fmt.Sprint(p.rendered) != want {
		p.t.Errorf("%s: rendered %v, want %s", when, p.rendered, want)
	}
}

func TestOnlyWhatHasChangedIsRenderedAgain(t *testing.T) {
	dir := t.TempDir()
	treetest.Files{"kustomization.yaml": "configMapGenerator: [{name: a}]"}.Write(t, dir)
	p := newFixture(t, dir, `spec: {repos: [{name: r, uri: `+dir+`}], applications: [
  {name: a, kustomizeConfig: {repoRef: {name: r}}}, {name: broken, kustomizeConfig: {repoRef: {name: r, path: missing}}}]}`)
	p.expectRenders("at first", "[a broken]")
	p.expectRenders("unchanged", "[]")

	p.kfdef.Annotations = map[string]string{kfdefv1.RefetchAnnotation: "1"}
	p.expectRenders("with the same revision fetched again", "[]")

	p.kfdef.Generation++
	p.kfdef.Spec.Applications[0].KustomizeConfig.Images = []kfdefv1.Image{{Name: "a", NewTag: "1"}}
	p.expectRenders("with one application edited", "[a]")

	treetest.Files{"new": ""}.Write(t, dir)
	p.expectRenders("with a new revision that nobody requested", "[]")
	p.kfdef.Annotations[kfdefv1.RefetchAnnotation] = "2"
	p.expectRenders("with a new revision", "[a broken]")
}

func TestRepeatedNamesAreOneApplicationWithTheLastOverlays(t *testing.T) {
	var spec kfdefv1.KfDefSpec
	harness.Check(t, yaml.Unmarshal([]byte(`applications:
- {name: a, kustomizeConfig: {repoRef: {name: first}, overlays: [one]}}
- {name: b}
- {name: a, kustomizeConfig: {repoRef: {name: fork}, overlays: [two]}}`), &spec))
	for stack, want := range map[bool]string{false: "2 [{first } {fork }] [two]", true: "2 [{first }] [two]"} {
		merged := mergeApplications(&spec, stack)
		if got := fmt.Sprint(len(merged), merged[0].Dirs, merged[0].Overlays); got != want {
			t.Errorf("stack %t: got %s", stack, got)
		}
	}
}

// A KfDef that was migrated from a CRD has passed no validation.
func TestAnInvalidSpecIsReportedPerApplication(t *testing.T) {
	p := newFixture(t, t.TempDir(), `spec: {repos: [{name: r, uri: "ftp://u:s3cret@h/r"}], applications: [{name: a}, {name: b, kustomizeConfig: {}},
  {name: c, kustomizeConfig: {repoRef: {name: other}}}, {name: d, kustomizeConfig: {repoRef: {name: r}}}]}`)
	if applications := p.reconcile().Applications; !applications[0].Failed {
		t.Error("the application did not fail")
	}
	for i, want := range []string{"needs kustomizeConfig.repoRef", "needs kustomizeConfig.repoRef", `no repo "other"`, `the scheme "ftp"`} {
		harness.Contains(t, p.kfdef.Status.Applications[i].Message, want)
	}
}
