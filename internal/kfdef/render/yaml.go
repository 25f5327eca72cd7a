package render

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	yaml "go.yaml.in/yaml/v3"
)

const maxExpandedNodes = 1_000_000

// A file that lacks either of these has no YAML aliases, and is not parsed twice.
var anchor, alias = regexp.MustCompile(`&[\w-]`), regexp.MustCompile(`\*[\w-]`)

// documents returns the YAML documents that a file starts with, and an error if the rest cannot be parsed.
func documents(data []byte) (nodes []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		node := new(yaml.Node)
		if err := decoder.Decode(node); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nodes, err
		}
		nodes = append(nodes, node)
	}
}

// checkAliases counts what kustomize would expand, without expanding it.
func checkAliases(name string, data []byte) error {
	if !anchor.Match(data) || !alias.Match(data) {
		return nil
	}
	sizes := map[*yaml.Node]int{}
	var size func(*yaml.Node) int
	size = func(node *yaml.Node) int {
		if node.Alias != nil {
			return sizes[node.Alias]
		}
		if node.Anchor != "" {
			// An alias inside its own anchor expands without limit.
			sizes[node] = maxExpandedNodes
		}
		total := 1
		for _, child := range node.Content {
			total = min(total+size(child), maxExpandedNodes+1)
		}
		if node.Anchor != "" {
			sizes[node] = total
		}
		return total
	}
	if nodes, _ := documents(data); size(&yaml.Node{Content: nodes}) > maxExpandedNodes {
		return fmt.Errorf("%s: its YAML aliases expand to more than the limit of %d nodes", name, maxExpandedNodes)
	}
	return nil
}

// withoutDuplicateKeys keeps the last of each repeated key, as kustomize 3 did.
func withoutDuplicateKeys(data []byte) []byte {
	changed := false
	var dedupe func(*yaml.Node)
	dedupe = func(node *yaml.Node) {
		seen := map[string]bool{}
		for i := len(node.Content) - 2; node.Kind == yaml.MappingNode && i >= 0; i -= 2 {
			key := node.Content[i].Value
			if seen[key] {
				node.Content, changed = slices.Delete(node.Content, i, i+2), true
			}
			seen[key] = true
		}
		for _, child := range node.Content {
			dedupe(child)
		}
	}
	var converted bytes.Buffer
	encoder := yaml.NewEncoder(&converted)
	nodes, err := documents(data)
	for _, document := range nodes {
		if dedupe(document); encoder.Encode(document) != nil {
			return data
		}
	}
	if !changed || err != nil || encoder.Close() != nil {
		return data
	}
	return converted.Bytes()
}
