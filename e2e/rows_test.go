//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGrpcurl(t *testing.T) {
	d := startHalite(t)
	d.halite("table", "create", "team")
	grpcurl := func(status int, request string, args ...string) string {
		t.Helper()
		stdout, stderr := run(t, status, "grpcurl", append([]string{"-plaintext", "-H", "x-scope-orgid: team", "-d", request, d.address}, args...)...)
		return strings.Join(strings.Fields(stdout+stderr), " ")
	}
	const service = "halite.rows.v1.Rows"
	require.Contains(t, grpcurl(0, "", "list"), service)
	require.Contains(t, grpcurl(0, "", "describe", service), "returns ( stream .halite.rows.v1.ScanResponse )")
	require.Contains(t, grpcurl(0, "{}", "grpc.health.v1.Health/Check"), `"status": "SERVING"`)

	const labels = `"labels":{"__name__":"m","host":"a"}`
	require.Contains(t, grpcurl(0, `{"series":[{`+labels+`,"cells":{"times":[1000,2000],"values":[1,2.5]}}]}`, service+"/Put"), `"written": 2`)
	d.Table("team").Query("m", 2).Is(200, `"2.5"`)
	require.Contains(t, grpcurl(0, `{`+labels+`}`, service+"/Get"), `"values": [ 2.5 ]`)
	require.Contains(t, grpcurl(0, `{"filter":{"selector":"m"}}`, service+"/Scan"), `"values": [ 2.5, 1 ]`)
	require.Contains(t, grpcurl(0, `{}`, service+"/Regions"), `"salts": "c000-ffff"`)
	grpcurl(0, `{"selector":"m","max_time":1000}`, service+"/Delete")
	require.Contains(t, grpcurl(0, `{}`, service+"/Count"), `"cells": "1"`)
	const invalidArgument = 64 + 3
	require.Contains(t, grpcurl(invalidArgument, `{"page_key":"forged"}`, service+"/Scan"), "the page key is not one")
}

// TestDataModelPage runs the page's Python, and then its commands, and compares what they print with the page.
func TestDataModelPage(t *testing.T) {
	page, err := os.ReadFile("../docs/data-model.md")
	require.NoError(t, err)
	d := startHalite(t)
	example := regexp.MustCompile("(?s)```python\n(.*?)```.*?```text\n(.*?)```").FindSubmatch(page)
	stdout, _ := run(t, 0, "python3", "-c", strings.ReplaceAll(string(example[1]), "127.0.0.1:4242", d.address))
	require.Equal(t, string(example[2]), stdout)

	shown := regexp.MustCompile("(?s)\\$ halite get '(.*?)' --keys\n(.*?)```").FindSubmatch(page)
	require.Equal(t, string(shown[2]), d.halite("get", string(shown[1]), "--keys"))
}
