package auth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// An Entry is one principal as an auth file lists it.
type Entry struct {
	Name         string `yaml:"name"`
	Tokens       List   `yaml:"tokens,omitempty"`   // hashes
	Password     string `yaml:"password,omitempty"` // a hash
	Certificates List   `yaml:"certificates,omitempty,flow"`
	Read         List   `yaml:"read,omitempty,flow"`
	Write        List   `yaml:"write,omitempty,flow"`
	Admin        List   `yaml:"admin,omitempty,flow"`
	Roles        List   `yaml:"roles,omitempty,flow"`
	LinesTable   string `yaml:"lines-table,omitempty"`
}

var (
	entryKeys    = []string{"name", "tokens", "password", "certificates", "read", "write", "admin", "roles", "lines-table"}
	tablePattern = regexp.MustCompile(`^([A-Za-z0-9_-]{1,64}\*?|\*)$`)
)

// A List is a YAML sequence of strings, or a single one.
type List []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = List{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

// Parse reads an auth file. It takes over what the previous Policy, which may be nil, has learnt of unchanged passwords.
func Parse(text []byte, previous *Policy) (*Policy, error) {
	_, list, err := readList(text)
	if err != nil {
		return nil, err
	}
	if previous == nil {
		previous = &Policy{hasher: &hasher{turn: make(turn, 1)}}
	}
	p := &Policy{map[string]*Principal{}, map[digest]*Principal{}, map[string]*Principal{}, map[string]*password{}, previous.hasher}
	for _, node := range list.Content {
		entry, err := readEntry(node)
		if err != nil {
			return nil, err
		}
		if err := p.add(entry); err != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, err)
		}
		if old := previous.passwords[entry.Name]; old != nil && old.hash == entry.Password {
			p.passwords[entry.Name] = old
		}
	}
	return p, nil
}

// readList returns a file's one document, and the sequence of principals in it.
func readList(text []byte) (document, list *yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		next := new(yaml.Node)
		if err := decoder.Decode(next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, fmt.Errorf(`%w (indent with spaces; a lone * must be quoted: "*")`, err)
		}
		if root := next.Content[0]; root.ShortTag() == "!!null" {
			continue
		} else if document != nil {
			return nil, nil, fmt.Errorf("line %d: a second YAML document; keep all principals in one", root.Line)
		}
		document = next
	}
	if document != nil {
		if root := document.Content[0]; root.Kind == yaml.MappingNode && len(root.Content) == 2 && strings.EqualFold(root.Content[0].Value, "principals") {
			list = root.Content[1]
		}
	}
	if list == nil || list.Kind != yaml.SequenceNode && list.ShortTag() != "!!null" {
		return nil, nil, errors.New(`expected the one key "principals", with a list under it: "halite token --auth-file" writes such a file`)
	}
	list.Kind, list.Tag, list.Value, list.Style = yaml.SequenceNode, "", "", 0
	return document, list, nil
}

// readEntry leaves the node's keys in their plain spelling. Its errors quote nothing, as a secret may be in the wrong place.
func readEntry(node *yaml.Node) (entry Entry, _ error) {
	if node.Kind != yaml.MappingNode {
		return entry, fmt.Errorf(`line %d: a principal begins with "- name: NAME"`, node.Line)
	}
	var seen []string
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		key.Value = strings.ReplaceAll(strings.ToLower(key.Value), "_", "-")
		switch {
		case !slices.Contains(entryKeys, key.Value):
			return entry, fmt.Errorf("line %d: unknown key: a principal has %s", key.Line, strings.Join(entryKeys, ", "))
		case slices.Contains(seen, key.Value):
			return entry, fmt.Errorf("line %d: %s is set twice", key.Line, key.Value)
		case (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(&entry) != nil:
			return entry, fmt.Errorf("line %d: the value of %s has the wrong shape", key.Line, key.Value)
		}
		seen = append(seen, key.Value)
	}
	return entry, nil
}

func (p *Policy) add(e Entry) error {
	who, err := e.principal()
	if err != nil {
		return err
	}
	if p.byName[e.Name] != nil {
		return fmt.Errorf("there are two principals named %q", e.Name)
	}
	p.byName[e.Name] = who
	for _, hash := range e.Tokens {
		sum, err := parseDigest(hash)
		if err != nil {
			return err
		}
		if other := p.byToken[sum]; other != nil && other != who {
			return fmt.Errorf("%q has a token of %q", e.Name, other.Name)
		}
		p.byToken[sum] = who
	}
	for _, name := range e.Certificates {
		if other := p.byCertificate[name]; name == "" || other != nil && other != who {
			return fmt.Errorf("the certificate name %q is empty, or another principal's", name)
		}
		p.byCertificate[name] = who
	}
	if e.Password != "" {
		p.passwords[e.Name], err = newPassword(e.Password)
	}
	return err
}

func (e Entry) principal() (*Principal, error) {
	// Basic auth ends a name at the first colon.
	if e.Name == "" || strings.Contains(e.Name, ":") || strings.ContainsFunc(e.Name, unicode.IsControl) {
		return nil, errors.New("a principal needs a name, of one line and without a colon")
	}
	who := &Principal{Name: e.Name, Read: Tables(e.Read), Write: Tables(e.Write), Admin: Tables(e.Admin), LinesTable: e.LinesTable}
	for _, table := range slices.Concat(e.Read, e.Write, e.Admin) {
		if !tablePattern.MatchString(table) {
			return nil, fmt.Errorf(`%.80q is not the name of a table: list them as [a, b], or [team-*], or ["*"] for all`, table)
		}
	}
	for _, name := range e.Roles {
		role := Role(strings.ToLower(name))
		if role != Monitor && role != Operator && role != Peer {
			return nil, fmt.Errorf("unknown role %.20q: the roles are %s, %s and %s", name, Monitor, Operator, Peer)
		}
		who.Roles = append(who.Roles, role)
	}
	if e.LinesTable != "" && !who.MayWrite(e.LinesTable) {
		return nil, fmt.Errorf("%q may not write to its lines-table", e.Name)
	}
	if e.Name == Anonymous && (len(e.Tokens)+len(e.Password)+len(e.Certificates)+len(e.Admin) > 0 || who.Is(Operator) || who.Is(Peer)) {
		return nil, fmt.Errorf("%q stands for callers without credentials: it can only read, write and be a %s", Anonymous, Monitor)
	}
	return who, nil
}
