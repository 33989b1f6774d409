package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// pages are named from the top of the repository.
func pages() []string {
	names := []string{"README.md"}
	for _, path := range Must(filepath.Glob(Repository("docs/*.md"))) {
		names = append(names, "docs/"+filepath.Base(path))
	}
	return names
}

func readPage(name string) string {
	return strings.ReplaceAll(string(Must(os.ReadFile(Repository(name)))), "\r\n", "\n")
}

var fenced = regexp.MustCompile("(?ms)^```.*?^```$")

// anchors are those that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(fenced.ReplaceAllString(readPage(page), ""), -1) {
		names = append(names, strings.ReplaceAll(regexp.MustCompile(`[^\pL\d _-]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(fenced.ReplaceAllString(readPage(page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(Repository(target)); err != nil || link[2] != "" && !slices.Contains(anchors(target), link[2]) {
				t.Errorf("%s links to %s, which is not there", page, link[0][1:])
			}
		}
		if name := filepath.Base(page); name != "README.md" && (!strings.Contains(readPage("docs/README.md"), "("+name+")") || !strings.Contains(readPage("README.md"), "("+page+")")) {
			t.Errorf("%s is missing from the contents or from the README", page)
		}
	}
}

// schemaKeys collects the dotted keys under any of a JSON Schema's conditions.
func schemaKeys(node any, prefix string, keys map[string]bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			schemaKeys(item, prefix, keys)
		}
	case map[string]any:
		for word, inner := range node {
			if properties, _ := inner.(map[string]any); word == "properties" {
				for name, property := range properties {
					keys[prefix+name] = true
					schemaKeys(property, prefix+name+".", keys)
				}
			} else {
				schemaKeys(inner, prefix, keys)
			}
		}
	}
}

func TestTheManualsKeysExist(t *testing.T) {
	var schema any
	Check(json.Unmarshal([]byte(readPage("docs/stipple.schema.json")), &schema))
	keys := map[string]bool{}
	schemaKeys(schema, "", keys)
	key := regexp.MustCompile("[`\" ]((?:data|augment|model|loss|train|optim|validate|checkpoint|log|predict|eval|gpu)(?:\\.[a-z_]+[a-z_0-9]*)+)[`= ]")
	// These are files, and attributes in Python.
	other := regexp.MustCompile(`\.(csv|yaml|safetensors|log|png)$|^model\.(task|classes)$`)
	for _, page := range pages() {
		for _, match := range key.FindAllStringSubmatch(strings.ReplaceAll(readPage(page), " ", "  "), -1) {
			if !keys[match[1]] && !other.MatchString(match[1]) {
				t.Errorf("%s names the key %s, which does not exist", page, match[1])
			}
		}
		for _, block := range CodeBlocks(page, "yaml") {
			path := filepath.Join(t.TempDir(), "config.yaml")
			Write(path, block)
			if _, err := recipe.New(recipe.LoadSource(path, nil)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
