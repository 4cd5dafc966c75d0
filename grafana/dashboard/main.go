// Command dashboard writes the Grafana dashboard of Halite's own metrics.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
)

//go:generate go run .

const output = "../provisioning/dashboards/halite/halite.json"

func main() {
	text, err := render()
	if err == nil {
		err = os.WriteFile(output, text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(dashboard(sections()))
	return text.Bytes(), err
}
