package server

import "github.com/halitedb/halite/ingest/otlp"

func mountIngest(m *mount) error {
	m.reloads = append(m.reloads, m.sink.Reload)
	receiver, err := otlp.NewReceiver(m.sink, m.opts.OTLP, m.opts.Logger, m.registry)
	if err != nil {
		return err
	}
	m.onTable("POST /v1/metrics", write, receiver.Serve)
	m.onTable("POST /api/v1/otlp/v1/metrics", write, receiver.Serve)
	m.service(receiver.Service(m.tableOf), receiver, map[string]access{"Export": write})
	return nil
}
