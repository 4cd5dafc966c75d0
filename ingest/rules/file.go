package rules

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/relabel"
	"go.yaml.in/yaml/v3"
)

// listKeys are the keys under which Prometheus' configuration has such lists.
var listKeys = []string{"write_relabel_configs", "metric_relabel_configs", "relabel_configs"}

// parse reads a YAML list of relabel_config, bare or under one of listKeys.
func parse(text []byte) ([]*relabel.Config, error) {
	// Only nodes know their lines, and only a Decoder can refuse unknown fields.
	loose, strict := yaml.NewDecoder(bytes.NewReader(text)), yaml.NewDecoder(bytes.NewReader(text))
	strict.KnownFields(true)
	var configs []*relabel.Config
	for {
		var document yaml.Node
		if err := loose.Decode(&document); errors.Is(err, io.EOF) {
			return configs, nil
		} else if err != nil {
			return nil, err
		}
		list, err := decodeList(strict, document.Content[0])
		if err != nil {
			return nil, err
		}
		configs = append(configs, list...)
	}
}

// decodeList decodes the next document, whose root is known.
func decodeList(strict *yaml.Decoder, root *yaml.Node) (list []*relabel.Config, err error) {
	switch {
	case root.Kind == yaml.SequenceNode, root.ShortTag() == "!!null":
		err = strict.Decode(&list)
	case root.Kind == yaml.MappingNode && len(root.Content) == 2 && slices.Contains(listKeys, root.Content[0].Value):
		var keyed map[string][]*relabel.Config
		err = strict.Decode(&keyed)
		list, root = keyed[root.Content[0].Value], root.Content[1]
	default:
		return nil, fmt.Errorf(`line %d: expected a list of rules that each start with "- ", alone or under the one key %s`, root.Line, listKeys[0])
	}
	if _, hasLine := errors.AsType[*yaml.TypeError](err); hasLine {
		return nil, err
	}
	for i, node := range root.Content {
		fault := node.Decode(new(relabel.Config))
		switch {
		case fault != nil, err != nil:
		case list[i] == nil:
			fault = errors.New("the rule is empty")
		default:
			fault = list[i].Validate(model.UTF8Validation)
		}
		if fault != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, fault)
		}
	}
	return list, err
}
