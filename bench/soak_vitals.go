package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A vital is a figure of the server that must stay flat.
type vital struct {
	name, metric string
	unit, slack  float64 // it may grow by the slack and a tenth
	readings     []float64
}

type vitals []*vital

// watchVitals reads the server's metrics twice a second, until a time.
func (s *soak) watchVitals(end time.Time) vitals {
	all := vitals{
		{name: "heap_mb", metric: "go_memstats_heap_alloc_bytes", unit: 1e6, slack: 8},
		{name: "resident_mb", metric: "process_resident_memory_bytes", unit: 1e6, slack: 8},
		{name: "goroutines", metric: "go_goroutines", unit: 1, slack: 4},
		{name: "descriptors", metric: "process_open_fds", unit: 1, slack: 16},
	}
	for ; time.Now().Before(end); time.Sleep(time.Second / 2) {
		text, err := s.server.call("GET", "/metrics", nil)
		must(err)
		for _, v := range all {
			v.readings = append(v.readings, metricIn(text, v.metric)/v.unit)
		}
	}
	return all
}

func metricIn(text []byte, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindSubmatch(text)
	if match == nil {
		must(fmt.Errorf("the server has no metric %s", name))
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(err)
	return value
}

// report compares the last quarter of the readings with the second, as caches fill in the first.
func (all vitals) report() (grown []string) {
	fmt.Printf("%-12s the median in each quarter of the long life\n", "")
	for _, v := range all {
		var quarters [4]float64
		for i := range quarters {
			quarters[i] = median(v.readings[len(v.readings)*i/4 : len(v.readings)*(i+1)/4])
		}
		fmt.Printf("%-12s %6.0f\n", v.name, quarters)
		defer result("soak_"+v.name+"_growth", quarters[3]/quarters[1])
		if quarters[3] > 1.1*quarters[1]+v.slack {
			grown = append(grown, v.name)
		}
	}
	return grown
}
