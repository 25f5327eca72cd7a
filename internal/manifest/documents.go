package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"

	yamlnodes "go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

var newline = []byte("\n")

// Document is one value of a file.
type Document struct {
	// JSON is what kubectl makes of it, and nil if Fault is set.
	JSON  []byte
	Fault *Fault

	// linesBefore counts the lines of the file that come before the document.
	linesBefore int
	nodes       yamlnodes.Node
}

// Fault is a mistake in the text itself.
type Fault struct {
	Line    int
	Message string
}

// Documents splits a stream of JSON values or YAML documents. Empty ones are left out.
func (f File) Documents() []*Document {
	documents := splitJSON(f.Text)
	if documents == nil {
		documents = splitYAML(f.Text)
	}
	return slices.DeleteFunc(documents, func(d *Document) bool { return string(d.JSON) == "null" })
}

// splitJSON returns nil for text that is anything else. YAML includes JSON, so its parser can say what is wrong.
func splitJSON(text []byte) []*Document {
	var documents []*Document
	decoder, lines, counted := json.NewDecoder(bytes.NewReader(text)), 0, 0
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			return nil
		}
		start := int(decoder.InputOffset()) - len(value)
		lines, counted = lines+bytes.Count(text[counted:start], newline), start
		documents = append(documents, located(value, value, lines))
	}
}

func splitYAML(text []byte) []*Document {
	var documents []*Document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for lines := 0; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			return append(documents, &Document{Fault: &Fault{lines + 1, err.Error()}})
		}
		if value, err := yaml.YAMLToJSON(source); err != nil {
			documents = append(documents, &Document{Fault: syntaxFault(err, source, lines)})
		} else {
			documents = append(documents, located(value, source, lines))
		}
		// The reader has also consumed the line of the separator.
		lines += bytes.Count(source, newline) + 1
	}
}

// located parses the source a second time, for its lines alone: this parser reads words such as Off otherwise than kubectl's.
func located(value, source []byte, linesBefore int) *Document {
	document := &Document{JSON: value, linesBefore: linesBefore}
	_ = yamlnodes.Unmarshal(source, &document.nodes) // Without nodes, every field is on the document's first line.
	return document
}

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

func syntaxFault(err error, source []byte, linesBefore int) *Fault {
	fault := &Fault{Line: linesBefore + 1, Message: err.Error()}
	if parts := syntaxError.FindStringSubmatch(fault.Message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		fault.Line, fault.Message = linesBefore+max(line, 1), parts[2]
	}
	fault.Message = "not valid YAML: " + fault.Message
	if line, cause := likelyCause(source); cause != "" {
		fault.Message += "; line " + strconv.Itoa(linesBefore+line) + " " + cause
	}
	return fault
}
