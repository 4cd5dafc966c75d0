// Package textfile reads files of samples into a bulk.Loader: Prometheus' text
// format and OpenMetrics, JSON lines, CSV, and the text of OpenTSDB's import.
//
// A bad line is reported and costs nothing but itself. What a file leaves open
// (its format, separator, unit of time, order of day and month, decimal mark) is
// taken from its first lines where they prove it. Otherwise it is an error that
// names the option to give: nothing is guessed.
package textfile
