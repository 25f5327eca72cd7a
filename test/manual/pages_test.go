package manual

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// pages returns the documentation, keyed by path in the repository.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, name := range []string{"README.md", "CONTRIBUTING.md", "CHANGELOG.md", "SECURITY.md", "artifacts/examples/README.md"} {
		all[name] = harness.Read(t, harness.Path(name))
	}
	for name, text := range filesIn(t, harness.Path("docs")) {
		if path.Ext(name) == ".md" {
			all["docs/"+name] = text
		}
	}
	return all
}

var indentation = regexp.MustCompile(`(?m)^[ \t]+`)

func TestYAMLAndGoBlocksAreExcerptsOfExamples(t *testing.T) {
	var all strings.Builder
	for _, text := range filesIn(t, examples) {
		all.WriteString(indentation.ReplaceAllString(text, ""))
	}
	for name, page := range pages(t) {
		for _, block := range blocks(page, "yaml|go") {
			if !strings.Contains(all.String(), indentation.ReplaceAllString(block, "")) {
				t.Errorf("%s has a block that is in no file of artifacts/examples:\n%s", name, block)
			}
		}
	}
}

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func hasAnchor(page, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, link := range relativeLink.FindAllStringSubmatch(page, -1) {
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			if _, err := os.Stat(harness.Path(target)); err != nil || anchor != "" && !hasAnchor(all[target], anchor) {
				t.Errorf("%s has the broken link %s", name, link[0][1:])
			}
		}
	}
}

func TestREADMEListsEveryPage(t *testing.T) {
	all := pages(t)
	for name := range all {
		if path.Dir(name) == "docs" && !strings.Contains(all["README.md"], "]("+name+")") {
			t.Errorf("the README lacks %s", name)
		}
	}
}

func TestArchitectureNamesEveryFolder(t *testing.T) {
	page := pages(t)["docs/architecture.md"]
	for _, parent := range []string{"internal", "pkg"} {
		folders, err := os.ReadDir(harness.Path(parent))
		harness.Check(t, err)
		for _, folder := range folders {
			harness.Contains(t, page, "`"+parent+"/"+folder.Name()+"`")
		}
	}
}
