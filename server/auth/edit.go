package auth

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Add returns the text of an auth file, which may be empty, with an entry added and its comments kept.
// If the principal is there already, it gains the entry's tokens or has its password replaced.
func Add(text []byte, e Entry) ([]byte, error) {
	if _, err := e.principal(); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("principals:")
	}
	document, list, err := readList(text)
	if err != nil {
		return nil, err
	}
	if err := merge(list, e); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return nil, err
	}
	_, err = Parse(out.Bytes(), nil)
	return out.Bytes(), err
}

func merge(list *yaml.Node, e Entry) error {
	for _, node := range list.Content {
		old, err := readEntry(node)
		switch {
		case err != nil:
			return err
		case old.Name != e.Name:
			continue
		case e.hasGrants():
			return fmt.Errorf("%q is there already: leave out the grants to give it new credentials, or edit the file to change them", e.Name)
		case e.Password != "":
			return valueOf(node, "password").Encode(e.Password)
		}
		tokens := valueOf(node, "tokens")
		if tokens.Kind != yaml.SequenceNode {
			return tokens.Encode(slices.Concat(old.Tokens, e.Tokens))
		}
		for _, hash := range e.Tokens {
			tokens.Content = append(tokens.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: hash})
		}
		return nil
	}
	if !e.hasGrants() {
		return fmt.Errorf("%q is new, and would be allowed nothing: grant it a table or a role", e.Name)
	}
	node := new(yaml.Node)
	list.Content = append(list.Content, node)
	return node.Encode(e)
}

func (e Entry) hasGrants() bool { return len(e.Read)+len(e.Write)+len(e.Admin)+len(e.Roles) > 0 }

// valueOf returns the value of a key in a mapping, to which it adds the key if need be.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := new(yaml.Node)
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
