package apply

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
)

const (
	generatorPrefix = "secret-generator.opendatahub.io/"
	generatedSuffix = "-generated"
	maxComplexity   = 4096
)

// generatedSecret holds the settings of Open Data Hub's secret-generator annotations, which call the length "complexity".
type generatedSecret struct {
	key, kind string
	length    int
}

// generatedFrom returns the extra Secret NAME-generated that a Secret's secret-generator annotations request.
func generatedFrom(secret Object, annotations map[string]string) ([]Object, error) {
	wanted := generatedSecret{key: annotations[generatorPrefix+"name"], kind: cmp.Or(annotations[generatorPrefix+"type"], "random")}
	if wanted.key == "" {
		return nil, nil
	}
	if wanted.kind != "random" && wanted.kind != "oauth" {
		return nil, fmt.Errorf("the annotation %stype must be random or oauth", generatorPrefix)
	}
	var err error
	wanted.length, err = strconv.Atoi(cmp.Or(annotations[generatorPrefix+"complexity"], "16"))
	if err != nil || wanted.length < 1 || wanted.length > maxComplexity {
		return nil, fmt.Errorf("the annotation %scomplexity must be a number from 1 to %d", generatorPrefix, maxComplexity)
	}
	sibling := Object{
		ObjectReference: secret.ObjectReference, Application: secret.Application,
		content: []byte(`{"apiVersion":"v1","kind":"Secret"}`), generated: &wanted,
	}
	sibling.Name += generatedSuffix
	return []Object{sibling}, nil
}

// data returns the Secret's data with a new value: letters and digits, or for oauth the base64 of that many bytes.
func (g *generatedSecret) data() map[string]any {
	var value string
	for len(value) < g.length {
		value += rand.Text()
	}
	value = value[:g.length]
	if g.kind == "oauth" {
		random := make([]byte, g.length)
		rand.Read(random)
		value = base64.StdEncoding.EncodeToString(random)
	}
	return map[string]any{g.key: base64.StdEncoding.EncodeToString([]byte(value))}
}
