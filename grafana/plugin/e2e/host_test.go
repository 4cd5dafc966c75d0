//go:build e2e

package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/grpcplugin"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/halitedb/halite/grafana/plugin/internal/source"
)

// A host is the side of Grafana that talks to the plug-in's process.
type host struct {
	data        grpcplugin.DataClient
	diagnostics grpcplugin.DiagnosticsClient
	resources   grpcplugin.ResourceClient
	dataSources int64
}

// install unpacks the zip, and returns the executable that its plugin.json names.
func install(t *testing.T) string {
	archive, err := zip.OpenReader("../../../bin/" + source.PluginID + ".zip")
	require.NoError(t, err)
	defer archive.Close()
	plugins := t.TempDir()
	require.NoError(t, os.CopyFS(plugins, archive))

	var manifest struct {
		ID, Executable string
		Info           struct{ Logos map[string]string }
	}
	text, err := fs.ReadFile(archive, source.PluginID+"/plugin.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &manifest))
	require.Equal(t, source.PluginID, manifest.ID)
	for _, file := range []string{"module.js", manifest.Info.Logos["small"], manifest.Info.Logos["large"]} {
		require.FileExists(t, filepath.Join(plugins, manifest.ID, file))
	}
	return filepath.Join(plugins, manifest.ID, manifest.Executable+"_"+runtime.GOOS+"_"+runtime.GOARCH)
}

func launch(t *testing.T) *host {
	process := plugin.NewClient(&plugin.ClientConfig{
		Cmd: exec.Command(install(t)),
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: grpcplugin.ProtocolVersion, MagicCookieKey: grpcplugin.MagicCookieKey, MagicCookieValue: grpcplugin.MagicCookieValue,
		},
		VersionedPlugins: map[int]plugin.PluginSet{grpcplugin.ProtocolVersion: {
			"data": new(grpcplugin.DataGRPCPlugin), "diagnostics": new(grpcplugin.DiagnosticsGRPCPlugin), "resource": new(grpcplugin.ResourceGRPCPlugin),
		}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
	})
	t.Cleanup(process.Kill)
	connection, err := process.Client()
	require.NoError(t, err)
	dispense := func(name string) any {
		service, err := connection.Dispense(name)
		require.NoError(t, err)
		return service
	}
	return &host{
		data:        dispense("data").(grpcplugin.DataClient),
		diagnostics: dispense("diagnostics").(grpcplugin.DiagnosticsClient),
		resources:   dispense("resource").(grpcplugin.ResourceClient),
	}
}

type (
	options = map[string]any
	secrets = map[string]string
)

// A dataSource makes calls for a dashboard that shows a time range.
type dataSource struct {
	*host
	t       *testing.T
	context *pluginv2.PluginContext
	within  backend.TimeRange
}

// add makes a data source of the example in provisioning.yaml, with another URL and some other options.
func (h *host) add(t *testing.T, url string, changes options, secure secrets) dataSource {
	var file struct {
		DataSources []struct {
			Type     string
			JSONData options `yaml:"jsonData"`
		}
	}
	text, err := os.ReadFile("../provisioning.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &file))
	example := file.DataSources[0]
	require.Equal(t, source.PluginID, example.Type)
	for name, value := range changes {
		example.JSONData[name] = value
	}
	jsonData, err := json.Marshal(example.JSONData)
	require.NoError(t, err)
	h.dataSources++
	return dataSource{h, t, &pluginv2.PluginContext{
		PluginId: source.PluginID,
		DataSourceInstanceSettings: &pluginv2.DataSourceInstanceSettings{
			Uid: fmt.Sprint("uid", h.dataSources), Url: url, JsonData: jsonData, DecryptedSecureJsonData: secure,
		},
	}, backend.TimeRange{From: at(0), To: at(60)}}
}

func (d dataSource) health(want pluginv2.CheckHealthResponse_HealthStatus, mention string) {
	d.t.Helper()
	reply, err := d.diagnostics.CheckHealth(d.t.Context(), &pluginv2.CheckHealthRequest{PluginContext: d.context})
	require.NoError(d.t, err)
	require.Equal(d.t, want, reply.Status, reply.Message)
	require.Contains(d.t, reply.Message, mention)
}

func (d dataSource) resource(target string) (status int, body string) {
	path, _, _ := strings.Cut(target, "?")
	stream, err := d.resources.CallResource(d.t.Context(), &pluginv2.CallResourceRequest{PluginContext: d.context, Method: http.MethodGet, Path: path, Url: target})
	require.NoError(d.t, err)
	reply, err := stream.Recv()
	require.NoError(d.t, err)
	return int(reply.Code), strings.TrimSpace(string(reply.Body))
}

// ask sends queries as the editors save them, with the interval and points that an alert rule has.
func (d dataSource) ask(queries ...string) (responses []backend.DataResponse) {
	d.t.Helper()
	request := &pluginv2.QueryDataRequest{PluginContext: d.context}
	for i, text := range queries {
		var saved struct{ QueryType string }
		require.NoError(d.t, json.Unmarshal([]byte(text), &saved))
		request.Queries = append(request.Queries, backend.ToProto().DataQuery(backend.DataQuery{
			RefID: strconv.Itoa(i), QueryType: saved.QueryType, JSON: []byte(text), TimeRange: d.within, Interval: time.Second, MaxDataPoints: 43_200,
		}))
	}
	wire, err := d.data.QueryData(d.t.Context(), request)
	require.NoError(d.t, err)
	reply, err := backend.FromProto().QueryDataResponse(wire)
	require.NoError(d.t, err)
	for _, q := range request.Queries {
		responses = append(responses, reply.Responses[q.RefId])
	}
	return responses
}

func (d dataSource) frames(query string) data.Frames {
	d.t.Helper()
	response := d.ask(query)[0]
	require.NoError(d.t, response.Error)
	return response.Frames
}

// shows requires one frame, whose named fields hold the given rows.
func (d dataSource) shows(query, fields string, rows ...string) *data.Frame {
	d.t.Helper()
	frames := d.frames(query)
	require.Len(d.t, frames, 1)
	require.Equal(d.t, rows, rowsOf(d.t, frames[0], fields))
	return frames[0]
}

func (d dataSource) refuses(query string, status backend.Status, mention string) {
	d.t.Helper()
	response := d.ask(query)[0]
	require.ErrorContains(d.t, response.Error, mention)
	require.Equal(d.t, status, response.Status)
	require.Empty(d.t, response.Frames)
}

// rowsOf writes fields such as "Time|Value" as lines such as "15|2.5", with times in seconds from the start.
func rowsOf(t *testing.T, frame *data.Frame, fields string) (rows []string) {
	t.Helper()
	for i := range frame.Rows() {
		var cells []string
		for name := range strings.SplitSeq(fields, "|") {
			field, _ := frame.FieldByName(name)
			require.NotNil(t, field, name)
			value, isSet := field.ConcreteAt(i)
			switch v := value.(type) {
			case time.Time:
				value = v.Sub(at(0)).Seconds()
			case json.RawMessage:
				value = string(v)
			}
			if !isSet {
				value = "null"
			}
			cells = append(cells, fmt.Sprint(value))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}
