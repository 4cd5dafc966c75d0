package main

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// Much of Prometheus' module imports these, so one careless import would triple the binary.
func TestLinksNoCloudSDKOrTestLibrary(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}}", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	packages, err := list.CombinedOutput()
	require.NoError(t, err, string(packages))
	require.Contains(t, string(packages), "\ngithub.com/halitedb/halite/regions\n")

	unwanted := regexp.MustCompile(`(?m)^(github.com/aws/|github.com/Azure/|cloud.google.com/|google.golang.org/api/|k8s.io/|sigs.k8s.io/|` +
		`github.com/stretchr/|pgregory.net/|go.uber.org/goleak|testing$|net/http/httptest$|runtime/cgo$).*`)
	require.Empty(t, unwanted.FindAllString(string(packages), -1))
}
