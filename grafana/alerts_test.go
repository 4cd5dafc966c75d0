package grafana

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read("alerts/rules.yaml")), &file))
	runbook, tests, alerts := read("../docs/runbook.md"), read("alerts/rules_test.yaml"), 0
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			alerts++
			require.Contains(t, runbook, "\n### "+rule.Alert+"\n")
			require.Regexp(t, "/docs/runbook.md#"+strings.ToLower(rule.Alert)+"$", rule.Annotations["runbook_url"])
			require.Contains(t, tests, "- alertname: "+rule.Alert+"\n")
		}
	}
	require.Equal(t, strings.Count(runbook, "\n### "), alerts)
}
