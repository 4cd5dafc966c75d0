package source

import (
	"github.com/grafana/grafana-plugin-sdk-go/data"
)

func typed(t data.FrameType, fields ...*data.Field) *data.Frame {
	return data.NewFrame("", fields...).SetMeta(&data.FrameMeta{Type: t, TypeVersion: data.FrameTypeVersion{0, 1}})
}

func table(fields ...*data.Field) *data.Frame {
	return data.NewFrame("", fields...).SetMeta(&data.FrameMeta{PreferredVisualization: data.VisTypeTable})
}

// column returns a field with a value for each row.
func column[Row, Value any](name string, rows []Row, value func(*Row) Value) *data.Field {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = value(&rows[i])
	}
	return data.NewField(name, nil, values)
}

func inUnit(unit string, f *data.Field) *data.Field {
	return f.SetConfig(&data.FieldConfig{Unit: unit})
}

func notify(frame *data.Frame, severity data.NoticeSeverity, texts ...string) {
	for _, text := range texts {
		frame.AppendNotices(data.Notice{Severity: severity, Text: text})
	}
}
