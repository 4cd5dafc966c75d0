// Package pull reads history from a running database into a bulk.Loader: by
// Prometheus' remote read, or by the export API of VictoriaMetrics and Halite.
// It runs in the halite command. The server never calls another host for a user.
package pull
