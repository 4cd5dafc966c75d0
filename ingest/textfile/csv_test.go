package textfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCSVLayouts(t *testing.T) {
	const at = " 1700000000000"
	requireRead(t, "Weekly report\nDate,2023-11-14\n\n Timestamp (ms) ;Host;VALUE;\n1700000000000;a;1,5;\n;;;\n", Dialect{Metric: "m"}, `m{Host="a"} 1.5`+at)
	requireRead(t, "time\troom\ttemp\trh\n1700000000\t\t21\tN/A\n1700000000\tb\t\t40\n", Dialect{}, `rh{room="b"} 40`+at, `temp{} 21`+at)
	requireRead(t, "time,rack,temp\n1700000000,7,21\n", Dialect{LabelColumns: []string{"rack"}}, `temp{rack="7"} 21`+at)
	requireRead(t, "\"Time\",\"up{job=\"\"a\"\"}\"\n1700000000000,1\n", Dialect{}, `up{job="a"} 1`+at)
	requireRead(t, "Date,Time,m\n2023-11-14,22:13:20,9007199254740993\n", Dialect{}, `m{} 9007199254740993i`+at)
	requireRead(t, "__name__,time,timestamp,value,time_,value_\nm,a,b,'=c,1700000000,1\n", Dialect{}, `m{time="a",timestamp="b",value="=c"} 1`+at)
	requireRead(t, "when,m\n1700000000,1\nwhen,m\n", Dialect{TimeColumn: "When"}, `m{} 1`+at)

	requireRead(t, "time,value\n1700000000,1\n", Dialect{}, "!stop: line 1: .*--metric")
	requireRead(t, "time,timestamp,m\n1,2,3\n", Dialect{}, "!stop: line 1: .*--time-column")
	requireRead(t, "m,1700000000,1\n", Dialect{}, "!stop: no row names the columns")
	requireRead(t, "metric,time,min,max\nm,1700000000,1,2\n", Dialect{}, "!stop: .*--value-columns")
}

func TestCSVColumnsThatCouldBeEither(t *testing.T) {
	const at, racks = " 1700000000000", "time,rack,temp\n1700000000,1,20\n1700000000,2,30\n"
	requireRead(t, racks, Dialect{}, `!stop: line 1: several rows for "1700000000".*--label-columns`)
	requireRead(t, racks, Dialect{LabelColumns: []string{"rack"}}, `temp{rack="1"} 20`+at, `temp{rack="2"} 30`+at)
	requireRead(t, racks, Dialect{ValueColumns: []string{"temp"}}, `temp{rack="1"} 20`+at, `temp{rack="2"} 30`+at)
	requireRead(t, "time,a,b\n1700000000,1,\n1700000000,,2\n", Dialect{}, "a{} 1"+at, "b{} 2"+at)
	requireRead(t, "time,rack_id,unitID,grid\n1700000000,1,2,3\n", Dialect{}, `grid{rack_id="1",unitID="2"} 3`+at)

	for _, reading := range []string{"45%", "21.5 °C", "4.5 GiB", "12 kB/s"} {
		requireRead(t, "time,a,b\n1700000000,"+reading+",1\n", Dialect{}, `!stop: line 1: the column "a" has numbers with a unit`)
	}
	requireRead(t, "time,a,b\n1700000000,45%,1\n", Dialect{LabelColumns: []string{"a"}}, `b{a="45%"} 1`+at)
	requireRead(t, "time,code,b\n1700000000,5xx,1\n", Dialect{}, `b{code="5xx"} 1`+at)

	for _, text := range []string{"time,a,a\n1700000000,1,2\n", "time,value,value\n1700000000,1,2\n", "time,a,a,value\n1700000000,x,y,1\n"} {
		requireRead(t, text, Dialect{Metric: "m"}, "!stop: line 1: several columns are named")
	}
}

func TestALongTableOfOneRackAfterAnother(t *testing.T) {
	const rows = 20_000
	text := []byte("time,rack,temp\n")
	for i := range 2 * rows {
		text = fmt.Appendf(text, "%d,%d,20\n", 1700000000+i%rows, i/rows)
	}
	require.Greater(t, len(text)/2, headBytes)
	got := read(t, string(text), Options{})
	require.Len(t, got.samples, 2*rows, "the first rack's two columns")
	require.Len(t, got.errors, 1)
	require.Regexp(t, "^stop: line 20002: several rows.*--label-columns", got.errors[0])
}

func TestCSVBadRows(t *testing.T) {
	requireRead(t, "time,m\n1700000000,1\n1700000001,x\nTotal,3\n1700000002,1,2\n1700000003000,1\n1.7E+09,1\n1700000004,\"4\n1700000005,5\n", Dialect{},
		"m{} 1 1700000000000",
		`!3: column "m": the value "x"`, "!4: the time", "!5: it has 3 cells", "!6: .*--time-unit", "!7: .*lost digits", "!8: a quote is not closed, which spoils all lines up to 9")
}

func TestCSVDates(t *testing.T) {
	for _, text := range []string{
		"2023-11-14T23:13:00+01:00", "2023-11-14 23:13:00 +0100", "2023-11-14 22:13:00+00", "2023/11/14 22:13", "2023-11-14 22:13:00 UTC",
		"14/11/2023 22:13", "11/14/2023 10:13:00 pm", "14.11.2023 22:13", "14 Nov 2023 22:13", "1699999980", "1699999980000000", "1699999980000000000",
	} {
		requireRead(t, "time,m\n"+text+",1\n", Dialect{}, "m{} 1 1699999980000")
	}
	requireRead(t, "time,m\n01/02/2024,1\n", Dialect{}, "!stop: line 2: .*--date-order")
	requireRead(t, "time,m\n01/02/2024,1\n", Dialect{DateOrder: monthFirst}, "m{} 1 1704153600000")
	requireRead(t, "time,m\n01/02/2024,1\n13/02/2024,2\n", Dialect{}, "m{} 1 1706745600000", "m{} 2 1707782400000")
	requireRead(t, "time,m\n45244.5,1\n202311142213,1\n", Dialect{}, "!2: cannot tell", "!3: cannot tell")
	requireRead(t, "time,m\n2023-11-14 23:13,1\n2023-11-14T22:13:00Z,2\n2023-10-29 02:30,3\n2023-03-26 02:30,4\n", Dialect{TimeZone: "Europe/Berlin"},
		"m{} 1 1699999980000", "m{} 2 1699999980000", "!4: .*skipped or repeated", "!5: .*skipped or repeated")
}

func TestCSVNumbers(t *testing.T) {
	const at = " 1700000000000"
	requireRead(t, "time;a;b;c\n1700000000;1.234;−0,5;1 234,5\n", Dialect{}, "a{} 1234"+at, "b{} -0.5"+at, "c{} 1234.5"+at)
	requireRead(t, "time,a,b\n1700000000,\"1,234\",0.5\n", Dialect{}, "a{} 1234"+at, "b{} 0.5"+at)
	requireRead(t, "time,a\n1700000000,1.234\n", Dialect{}, "a{} 1.234"+at)
	requireRead(t, "time;a\n1700000000;1.234\n", Dialect{}, "!stop: line 2: .*--decimal")
	requireRead(t, "time,a\n1700000000,\"1,234\"\n", Dialect{}, "!stop: line 2: .*--decimal")
	requireRead(t, "time;a\n1700000000;1,234\n1700000001;0.5\n", Dialect{Decimal: decimalComma}, "a{} 1.234"+at, "!3: .*decimal comma")
}
