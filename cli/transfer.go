package cli

type transferCommands struct {
	Import importCommand `cmd:"" group:"Data:" help:"Load history from files, or from a running Prometheus, Mimir, Thanos or VictoriaMetrics."`
	Export exportCommand `cmd:"" group:"Data:" help:"Write raw series as JSON lines, OpenMetrics, CSV or OpenTSDB's text."`
}
