package textfile

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// signs are what lines of each format look like. The first that matches counts.
var signs = []struct {
	format string
	line   *regexp.Regexp
}{
	{formatJSONLines, regexp.MustCompile(`^[\[\s]*($|\{\s*"[^"]*"\s*:)`)},
	{formatOpenTSDB, regexp.MustCompile(`^(put\s+)?[^\s{,;]+\s+[\d.]+\s+[^\s#]+\s+[^\s=]+=`)},
	// Without tags, only the place of the time tells OpenTSDB from Prometheus.
	{formatOpenTSDB, regexp.MustCompile(`^[^\s{,;]+\s+\d{10}(\d{3})?\s+[-+]?\d{1,8}(\.\S+)?$`)},
	{formatPrometheus, regexp.MustCompile(`^#\s*(TYPE|HELP) |^[^\s{,;"]*\s*\{.*\}\s*[-+\w]|^[\pL_:][^\s,;]*\s+([-+.\deE]+|[-+]?Inf|NaN)(\s+[-.\d]+)?(\s+#.*)?$`)},
	{formatCSV, regexp.MustCompile(`^[^#].*[,;\t|]`)},
}

var indentedJSON = regexp.MustCompile(`^[\[\s]*\{[ \r]*\n`)

// detect returns the format that most of a file's first lines have. It does not tell OpenMetrics
// from Prometheus' format, unless the name or the end does, and returns "" for either.
func detect(name string, head []byte) (string, error) {
	const lines, lineBytes = 50, 4 << 10
	ending := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return "", errors.New("it is a zip archive or a workbook: unpack it, or save the sheet as CSV")
	case ending == ".csv" || ending == ".tsv":
		return formatCSV, nil
	}
	if indentedJSON.Match(head[:min(len(head), lineBytes)]) {
		return formatJSONLines, nil
	}
	votes, seen, format := map[string]int{}, 0, ""
	for line := range bytes.Lines(head) {
		if line = trimLine(line[:min(len(line), lineBytes)]); len(line) == 0 {
			continue
		}
		for _, sign := range signs {
			if sign.line.Match(line) {
				if votes[sign.format]++; votes[sign.format] > votes[format] {
					format = sign.format
				}
				break
			}
		}
		if line[0] != '#' {
			seen++
		}
		if seen == lines {
			break
		}
	}
	switch {
	case format == "" && seen > 0, format == formatCSV && bytes.Count(head, []byte{0}) > len(head)/1000+lines/10:
		return "", errors.New("its format is not one that Halite knows: Prometheus text, OpenMetrics, JSON lines, CSV or OpenTSDB, in UTF-8; name it with --format")
	case format != formatPrometheus && format != "":
		return format, nil
	case slices.Contains([]string{".om", ".openmetrics"}, ending), bytes.Contains(head, []byte("\n# EOF")):
		return formatOpenMetrics, nil
	}
	return "", nil
}
