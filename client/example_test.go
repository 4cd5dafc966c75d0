package client_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func Example() {
	address, stop := exampleServer() // such as "127.0.0.1:4242"
	defer stop()
	ctx := context.Background()

	c, err := client.New([]string{address})
	check(err)
	defer func() { check(c.Close()) }()

	kitchen := client.Labels{"__name__": "temperature", "room": "kitchen"}
	check(c.Put(ctx, client.Series{Labels: kitchen, Cells: []client.Cell{
		client.Float(noon, 20.5),
		client.Float(noon.Add(time.Minute), 21),
	}}))

	latest, err := c.Latest(ctx, kitchen)
	check(err)
	fmt.Println("latest:", latest.Value)

	for row, err := range c.Scan(ctx, client.Scan{Filter: client.Filter{Selector: "temperature"}, OldestFirst: true}) {
		check(err)
		for cell := range row.Cells.All() {
			fmt.Println(row.Labels, cell.Time.Format(time.TimeOnly), cell.Value)
		}
	}
	// Output:
	// latest: 21
	// temperature{room="kitchen"} 12:00:00 20.5
	// temperature{room="kitchen"} 12:01:00 21
}

func ExampleClient_NewWriter() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	w := c.NewWriter(ctx, client.WriterOptions{})
	for i := range 1000 {
		check(w.Add(client.Labels{"__name__": "orders"}, client.Int(noon.Add(time.Duration(i)*time.Second), int64(i))))
	}
	check(w.Close())

	n, err := c.Count(ctx, client.Filter{Selector: "orders", Values: []client.Comparison{{Op: ">=", Value: 900}}})
	check(err)
	fmt.Println(n.Cells)
	// Output: 100
}

func ExampleClient_Page() {
	c, stop := exampleClient()
	defer stop()

	scan := client.Scan{Filter: client.Filter{Selector: "load"}, KeysOnly: true, Limit: 4}
	for {
		page, err := c.Page(context.Background(), scan)
		check(err)
		fmt.Println(len(page.Rows), "rows")
		if scan.PageKey = page.Next; page.Next == "" {
			break
		}
	}
	// Output:
	// 4 rows
	// 4 rows
	// 2 rows
}

// A batch job scans every region at once.
func ExampleClient_Regions() {
	c, stop := exampleClient()
	defer stop()

	job, ctx := errgroup.WithContext(context.Background())
	all, err := c.Regions(ctx)
	check(err)
	var cells atomic.Int64
	for _, region := range all {
		job.Go(func() error {
			for row, err := range c.Scan(ctx, client.Scan{Filter: client.Filter{Salts: &region.Salts}}) {
				if err != nil {
					return err
				}
				cells.Add(int64(row.Cells.Len()))
			}
			return nil
		})
	}
	check(job.Wait())
	fmt.Println(cells.Load(), "cells in", len(all), "regions")
	// Output: 10 cells in 4 regions
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// exampleServer runs a server in memory.
func exampleServer() (address string, stop func()) {
	s, err := server.Listen(server.Options{Listen: "127.0.0.1:0", Store: regions.Options{Dir: "db", FS: vfs.NewMem()}})
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()
	return s.Addr().String(), func() { cancel(); check(<-stopped) }
}

// exampleClient returns a client of a server that holds the load of ten hosts.
func exampleClient() (_ *client.Client, stop func()) {
	address, stopServer := exampleServer()
	c, err := client.New([]string{address})
	check(err)
	for i := range 10 {
		labels := client.Labels{"__name__": "load", "host": fmt.Sprint("web", i)}
		check(c.Put(context.Background(), client.Series{Labels: labels, Cells: []client.Cell{client.Float(noon, 1)}}))
	}
	return c, func() { check(c.Close()); stopServer() }
}
